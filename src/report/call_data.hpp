// What a report says of MPI calls.
#pragma once

#include "base/fixed_vector.hpp"
#include "base/text.hpp"
#include "report/site.hpp"
#include "route/choice.hpp"

namespace mlc::report {

inline Text full_name(const char* call) { return Text::format("MPI_%s", call); }

// The calls of one name at one site.
struct CallRow {
    const char* name = nullptr;
    SiteId site = 0;
    std::uint64_t count = 0;
    std::uint64_t bytes = 0;
    std::uint64_t least_bytes = 0;  // of one call
    std::uint64_t most_bytes = 0;
    std::uint64_t nanoseconds = 0;

    struct {
        std::uint64_t count = 0;
        SiteId site = 0;         // of the first such buffer's allocation
        std::uint64_t byte = 0;  // that changed first in it
    } unsynchronized;

    void add(const CallRow& more) {
        least_bytes = count == 0 ? more.least_bytes : std::min(least_bytes, more.least_bytes);
        most_bytes = std::max(most_bytes, more.most_bytes);
        count += more.count;
        bytes += more.bytes;
        nanoseconds += more.nanoseconds;
    }
};

// Where a buffer comes from.
struct Source {
    bool operator==(const Source&) const = default;

    SiteId site = 0;
    std::uint8_t region = 0;  // its name's place among the transfers, from 1
};

// The buffers of those calls that have one source, and took one way.
struct BufferRow {
    bool is_on_gpu() const { return choice.reason != route::Reason::kHostMemory; }
    std::uint64_t bytes() const { return sent + received; }

    std::uint16_t call = 0;  // its place among the calls
    route::Choice choice;
    Source source;
    std::uint64_t count = 0;
    std::uint64_t sent = 0;
    std::uint64_t received = 0;
    std::uint64_t nanoseconds = 0;  // its share of the calls that named, started or awaited it
};

struct Calls {
    static constexpr std::size_t kMostNames = 512;
    static constexpr std::size_t kMostRows = 2048;
    static constexpr std::size_t kMostBufferRows = 4096;

    FixedVector<CallRow, kMostRows> by_site;
    FixedVector<BufferRow, kMostBufferRows> buffers;
    CallRow in_turns;  // those made while the process took turns on its GPU
    std::uint64_t changed = 0;
    std::uint64_t spared_turns = 0;

    // Only a copy has these.
    FixedVector<CallRow, kMostNames> by_name;  // the longest time first
    CallRow total;
    bool is_routed = false;

    // The way that it did take.
    route::Choice choice_of(const BufferRow& row) const {
        return is_routed || !row.is_on_gpu()
                   ? row.choice
                   : route::Choice{route::Way::kDirect, route::Reason::kRoutingOff};
    }

    // Adds up the buffers of one row of `by_site` that took the same way for the same reason.
    void for_each_way(const CallRow& call, FunctionRef<void(const BufferRow&)> visit) const;
};

}  // namespace mlc::report
