/* One-sided messages, which choose among the same transports as others. */
#include "../harness/job.h"

static MPI_Win expose(buffer_t buffer) {
    MPI_Win window = MPI_WIN_NULL;
    MPI_Win_create(buffer.data, (MPI_Aint)buffer.size, 1, MPI_INFO_NULL, world, &window);
    MPI_Win_fence(0, window);
    return window;
}

SCENARIO_FOR_KINDS(put) {
    const buffer_t exposed = allocate(kind, LONG), origin = allocate(kind, LONG);
    const uint32_t seeds[] = {new_seed(), new_seed()};
    fill(origin, seeds[rank]);
    MPI_Win window = expose(exposed);
    MPI_Put(origin.data, (int)LONG, MPI_BYTE, 1 - rank, 0, (int)LONG, MPI_BYTE, window);
    MPI_Win_fence(0, window);
    expect_pattern(exposed, seeds[1 - rank]);
    MPI_Win_free(&window);
    release(exposed);
    release(origin);
}

SCENARIO_FOR_KINDS(get_to_device) {
    const buffer_t exposed = allocate(kind, LONG), origin = allocate(DEVICE, LONG);
    const uint32_t seed = new_seed();
    if (rank == 0) fill(exposed, seed);
    MPI_Win window = expose(exposed);
    if (rank == 1) MPI_Get(origin.data, (int)LONG, MPI_BYTE, 0, 0, (int)LONG, MPI_BYTE, window);
    MPI_Win_fence(0, window);
    if (rank == 1) expect_pattern(origin, seed);
    MPI_Win_free(&window);
    release(exposed);
    release(origin);
}
