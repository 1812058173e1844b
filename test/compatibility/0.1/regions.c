#include <memlocus.h>

/* Pass the region to mlc_deregister before the block is freed. */
mlc_status_t announce(void* block, size_t length, mlc_region_t* region) {
    mlc_region_attr_t attr = {.struct_size = sizeof attr, .name = "halo", .kind = MLC_KIND_DEVICE};
    return mlc_register(block, length, &attr, region);
}
