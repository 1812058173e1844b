// A UCX context and its memtype cache, from the libucp.so.0 on the library path.
#pragma once

#include <cstddef>
#include <cstdint>

#include "gpu.hpp"
#include "library.hpp"

namespace mlc::bench {

class Ucx {
  public:
    // ucs_memory_info_t, which starts with the type in every version.
    struct alignas(8) MemoryInfo {
        int type;
        char rest[60];
    };
    using Lookup = std::int8_t(const void* address, std::size_t size, MemoryInfo* info);

    static constexpr int kTypeHost = 0;
    static constexpr int kTypeCuda = 1;

    // Creates the context and the memtype cache, and with them the hooks that feed both.
    Ucx();

    // UCX's own ucs_memtype_cache_lookup.
    Lookup* lookup() const { return lookup_; }

    // The type as the send path reads it from the cache, where a miss means host.
    int cached_type(const void* address) const;

    // What a buffer's first send does: ask the driver, and store the answer in the cache.
    void resolve(Buffer buffer) const;

  private:
    using Detect = void(void* context, const void* address, std::size_t size, MemoryInfo* info);

    Library library_{"libucp.so.0"};
    // As UCX's own callers bind it: to the adapter's, where that is preloaded.
    Lookup* lookup_ = Library(nullptr).find<Lookup>("ucs_memtype_cache_lookup");
    Detect* detect_ = library_.find<Detect>("ucp_memory_detect_slowpath");
    void* context_ = nullptr;
};

}  // namespace mlc::bench
