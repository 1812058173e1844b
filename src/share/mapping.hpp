// One mapping of another process's memory: how it is made, and how it is unmapped.
#pragma once

#include "share/channel.hpp"
#include "share/token.hpp"

namespace mlc::share {

// Who can use a mapping: an allocation is mapped for a context, and chunks for a device.
struct Accessor {
    cuda::Context context = nullptr;
    cuda::Device device = 0;

    bool operator==(const Accessor&) const = default;
};

Error current_accessor(Backing backing, Accessor& accessor);

// A handle: copies refer to the same mapping, which lasts until `unmap`.
struct Mapping {
    ExportedMemory memory;
    LinkId link = 0;
    Accessor accessor;

    // These are set by `map`. Two mappings have one base if their handles have the same bytes.
    std::uint64_t serial = 0;
    Address base = 0;
    std::uint64_t buffer_id = 0;  // of an allocation's mapping

    // Fetches the pieces and maps them, or changes nothing. It waits for no work on the GPU.
    Error map() MLC_EXCLUDES(lock);

    // For an allocation, the driver waits for all of the context's work, and holds up launches.
    void unmap() const MLC_EXCLUDES(lock);

    // Fails if the exporter has freed any piece, or has gone.
    Error check_live() const MLC_REQUIRES(lock);

    // Whether the end of its context has taken it. Its address may be another mapping's by now.
    bool is_lost() const MLC_EXCLUDES(lock);
};

}  // namespace mlc::share
