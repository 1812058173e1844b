/* UCX pins a peer's fragment anew for a longer message, and so waits for every stream. */
#include <stdio.h>
#include <unistd.h>

#include "../harness/transfer.h"
#include "../harness/work.h"

static int count_segments(void) {
    FILE* maps = fopen("/proc/self/maps", "r");
    REQUIRE(maps, "there is no list of mappings");
    int count = 0;
    for (char line[512]; fgets(line, sizeof line, maps);) count += strstr(line, "/SYSV") != NULL;
    fclose(maps);
    return count;
}

static void swap(buffer_t out, buffer_t in, size_t size, bool is_beside_kernel) {
    const uint32_t seed = new_seed();
    fill(part_of(out, 0, size), seed);
    if (is_beside_kernel) close_side_stream();
    MPI_Sendrecv(out.data, (int)size, MPI_BYTE, 1 - rank, 0, in.data, (int)size, MPI_BYTE, 1 - rank,
                 0, world, MPI_STATUS_IGNORE);
    if (is_beside_kernel) open_and_drain();
    expect_pattern(part_of(in, 0, size), seed);
}

/* On stock, the first message pins the fragments whole. */
SCENARIO_FOR_KINDS(longer_messages_beside_kernel) {
    enum { STEPS = 64, STEP_SIZE = 4096 };
    const buffer_t out = allocate(kind, LONG), in = allocate(kind, LONG);
    round_trip(out);
    const int before = count_segments();
    for (size_t step = 1; step <= STEPS; ++step) swap(out, in, step * STEP_SIZE, true);

    usleep(200 * 1000); /* a busy context is not looked at again at once */
    swap(out, in, 2 * (size_t)STEPS * STEP_SIZE, false);
    const int more = count_segments() - before;
    REQUIRE(more < STEPS / 4, "%d more segments are mapped", more);
    release(out);
    release(in);
}
