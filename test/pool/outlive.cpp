// A static object, made before mlc_init, that lets go of its things after the driver has shut down.
#include <cstdio>
#include <initializer_list>

#include "memlocus.h"

namespace {

struct Things {
    ~Things() {
        void* late = nullptr;
        std::printf("%s:", mlc_status_string(mlc_pool_alloc(pools[0], 1, nullptr, &late)));
        for (mlc_pool_t pool : pools) std::printf(" %d", mlc_pool_destroy(pool));
        for (void* block : blocks) std::printf(" %d", mlc_pool_free(block, nullptr));
        std::printf(" %d", mlc_marker_wait(marker));
        std::printf(" %d\n", mlc_marker_destroy(marker));
    }

    mlc_pool_t pools[2]{};
    void* blocks[2]{};
    mlc_marker_t marker{};
} things;

}  // namespace

int main() {
    mlc_init();
    for (const mlc_backing_t backing : {MLC_BACKING_SLAB, MLC_BACKING_DRIVER}) {
        mlc_pool_attr_t attr{};
        attr.struct_size = sizeof attr;
        attr.backing = backing;
        attr.flags = MLC_POOL_HAS_DEVICE;
        if (mlc_pool_create(&attr, &things.pools[backing]) != MLC_OK) return 1;
        if (mlc_pool_alloc(things.pools[backing], 1, nullptr, &things.blocks[backing])) return 2;
    }
    mlc_pool_info_t info{};
    info.struct_size = sizeof info;
    mlc_pool_get(things.pools[0], &info);
    if (mlc_marker_record_context(info.context, &things.marker) != MLC_OK) return 3;
    mlc_finalize();
}
