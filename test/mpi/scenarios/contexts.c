/* Which GPU a rank uses, and the end of its context. */
#include <stdio.h>

#include "../harness/transfer.h"

BEFORE_MPI(second_gpu) { choose_device(1); }

SCENARIO(gpu_each) { choose_device(rank % 2); }

/* A bit for each device. */
SCENARIO(contexts) {
    int active_devices = 0;
    for (int device = 0; device < 2; ++device) {
        unsigned flags = 0;
        int active = 0;
        ENTRY_TAKING(cuDevicePrimaryCtxGetState, int, unsigned*, int*)(device, &flags, &active);
        if (active) active_devices |= 1 << device;
    }
    printf("rank %d has contexts %d\n", rank, active_devices);
}

static uint64_t destroyed_before, failures_before;

static uint64_t destroyed(void) {
    return calls_of("cuEventDestroy_v2") + calls_of("cuStreamDestroy_v2");
}

static uint64_t failures(void) { return is_simulated() ? SIM(errors)("cuEventDestroy_v2") : 0; }

/* The messages leave the MPI mappings, streams, events and pinned buffers in the context. */
SCENARIO(device_reset) {
    const buffer_t once = allocate(DEVICE, 32 * KIB);
    exchange(allocate(DEVICE, LONG));
    transfer(once, 0);
    MPI_Allreduce(MPI_IN_PLACE, once.data, 1, MPI_INT, MPI_MAX, world);
    MPI_Barrier(world);
    reset_device();
    destroyed_before = destroyed();
    failures_before = failures();
}

/* Either may follow device-reset. A real driver crashes on a handle that outlived its context. */

AFTER_MPI(count_destroyed) {
    printf("rank %d destroyed %d handles\n", rank, (int)(destroyed() - destroyed_before));
}

AFTER_MPI(no_dead_events) {
    REQUIRE(failures() == failures_before, "MPI_Finalize destroyed an event of the ended context");
}
