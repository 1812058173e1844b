// The shared memory in which a rank tells the node's other ranks what it does. It is a file without
// a name, so nothing is left of it, however the job ends.
#pragma once

#include <array>
#include <atomic>

#include "base/shared.hpp"
#include "cuda/abi.hpp"
#include "team/plan.hpp"

namespace mlc::team {

// An allocation that the others may map.
struct Export {
    std::atomic<std::uint64_t> id;        // zero once it has been freed
    std::atomic<std::uint64_t> mappings;  // counted by the others
    cuda::IpcHandle handle;
};

// The rank's place in one team.
struct alignas(kCacheLine) Seat {
    Shared<std::uint64_t> step;  // only ever rises, from one team to the next too
    Shared<std::uint64_t> failed_call;
    Offer offer;
};

struct Segment {
    std::array<Export, 256> exports;
    std::array<Seat, 4096> seats;
};

struct SegmentName {
    bool operator==(const SegmentName&) const = default;

    std::uint64_t device = 0;
    std::uint64_t inode = 0;
    int process = 0;
    int descriptor = 0;
};

// It is made at the first call. Null, and a name that opens nothing, if that failed.
Segment* own_segment();
SegmentName own_segment_name();

// Null on failure. It stays mapped.
Segment* segment_named(const SegmentName& name);

}  // namespace mlc::team
