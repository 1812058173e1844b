/* Usage: failing_driver ENTRY N
 * Fails the Nth call of an entry that only memlocus calls here. That may cost one answer, which
 * must then say so. Exits with 3 if there was no Nth call. */
#include <stdlib.h>

#include "integration/process/support.h"

enum { UNKNOWN_ERROR = 999, NEVER_CALLED = 3, CHUNK = 2 << 20 };

static void tolerate_one_error(mlc_status_t status) {
    static int errors;
    REQUIRE(status == MLC_OK || (status == MLC_ERR_DRIVER && ++errors == 1));
}

static void check(struct buffer buffer) {
    mlc_info_t info = {.struct_size = sizeof info};
    mlc_status_t status;
    do {
        status = mlc_query(buffer.base, 1, &info);
        tolerate_one_error(status);
        REQUIRE(info.kind == (status == MLC_OK ? kind_of(buffer) : MLC_KIND_UNKNOWN));
    } while (status != MLC_OK);
    REQUIRE(info.base == buffer.base && info.length == buffer.length);
}

static void check_gone(struct buffer buffer) {
    if (mlc_kind(buffer.base) == MLC_KIND_UNKNOWN)
        tolerate_one_error(MLC_ERR_DRIVER);
    else
        REQUIRE(mlc_kind(buffer.base) != kind_of(buffer));
}

/* One chunk in a longer reservation, whose bounds the driver gives as if they were the chunk's. */
static struct buffer map_chunk(void) {
    const struct {
        int type, handle_types, location_type, location;
        uint64_t rest[2];
    } on_device = {.type = 1, .location_type = 1};
    struct buffer chunk = {NULL, CHUNK, PLAIN};
    const uint64_t none = 0;
    uint64_t handle = 0;
    REQUIRE(CU(cuMemAddressReserve, &chunk.base, 2 * chunk.length, none, none, none) == 0);
    REQUIRE(CU(cuMemCreate, &handle, chunk.length, &on_device, none) == 0);
    REQUIRE(CU(cuMemMap, chunk.base, chunk.length, none, handle, none) == 0);
    return chunk;
}

static void pin_and_unpin(void) {
    static char memory[4096];
    const mlc_region_attr_t attr = {.struct_size = sizeof attr, .flags = MLC_REGION_PIN};
    mlc_region_t region;
    const mlc_status_t status = mlc_register(memory, sizeof memory, &attr, &region);
    tolerate_one_error(status);
    if (status != MLC_OK) return;
    check((struct buffer){memory, sizeof memory, PINNED});
    REQUIRE(mlc_deregister(region) == MLC_OK);
}

static void route(struct buffer buffer, mlc_locality_t locality) {
    const mlc_peer_t peer = {sizeof peer, locality, MLC_PEER_HAS_DEVICE, 1};
    mlc_route_t found = {.struct_size = sizeof found};
    const mlc_status_t status = mlc_route_get(buffer.base, buffer.length, &peer, &found);
    tolerate_one_error(status);
    REQUIRE(status != MLC_OK || found.paths[found.count - 1] == MLC_PATH_STAGED);
}

int main(int argc, char** argv) {
    REQUIRE(argc == 3);
    start_cuda();
    const struct buffer chunk = map_chunk();
    const uint64_t fatal_call = SIM(calls)(argv[1]) + atoi(argv[2]);
    SIM(fail)(argv[1], atoi(argv[2]), UNKNOWN_ERROR);

    REQUIRE(mlc_init() == MLC_OK);
    check(chunk);
    for (enum way way = 0; way < WAYS; ++way) {
        const struct buffer buffer = allocate(way);
        check(buffer);
        release(buffer);
        check_gone(buffer);
    }
    pin_and_unpin();

    const struct buffer doomed = allocate(PLAIN);
    route(doomed, MLC_PEER_THIS_NODE);
    route(doomed, MLC_PEER_REMOTE);
    REQUIRE(CU(cuDevicePrimaryCtxReset_v2, 0) == 0);
    check_gone(doomed);
    check(chunk);
    print_state(&linked);
    return SIM(calls)(argv[1]) >= fatal_call ? 0 : NEVER_CALLED;
}
