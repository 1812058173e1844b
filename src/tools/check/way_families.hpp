// The driver API's ways by family, and the steps that families share.
#pragma once

#include <span>

#include "tools/check/way.hpp"

namespace mlc::tools {

std::span<const Way> plain_ways();
std::span<const Way> pool_ways();
std::span<const Way> vmm_ways();
std::span<const Way> graph_ways();
std::span<const Way> variable_ways();
std::span<const Way> import_ways();
std::span<const Way> teardown_ways();

// Each of these allocates, and leaves holding and releasing to the caller.
Buffer allocate_device(const Driver& cuda, std::size_t length);
Buffer allocate_managed(const Driver& cuda);
Buffer allocate_pinned(const Driver& cuda, unsigned flags);
Buffer allocate_async(const Driver& cuda);
Buffer register_host(Lease& lease);

// Loads a module, to last as long as the current context, and finds its __device__ variable.
Buffer load_device_variable(const Driver& cuda);

// Holds a buffer that cuMemFree releases.
inline void hold_until_free(Lease& lease, const Buffer& buffer) {
    lease.hold(buffer);
    lease.on_release([&lease, buffer] { lease.cuda.cuMemFree_v2(buffer.base); });
}

// Holds a buffer that cuMemFreeAsync releases.
inline void hold_until_free_async(Lease& lease, const Buffer& buffer) {
    lease.hold(buffer);
    lease.on_release([&lease, buffer] { lease.cuda.cuMemFreeAsync(buffer.base, nullptr); });
}

// Adds a buffer that the release must not touch.
inline void keep_after_release(Lease& lease, const Buffer& buffer) {
    lease.keep(buffer);
    lease.finally([&lease, buffer] { lease.cuda.cuMemFree_v2(buffer.base); });
}

}  // namespace mlc::tools
