/* Times MPI between two ranks that hold GPU memory. Rank 0 prints one JSON object.
 *
 *     messages FIFO ITERATIONS host|device STARTED
 *
 * `host` leaves the device messages out. STARTED is the wall-clock time just before exec. */
#include <cuda_runtime.h>
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/ranks.h"

enum { LIVE_ALLOCATIONS = 1024, LARGE_SIZE = 16 << 20, ROUNDS = 15 };

int rank;
static double* host;
static char* device;

static void allreduce(void) {
    MPI_Allreduce(&host[0], &host[1], 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}
static void host_round_trip(void) { round_trip(host, sizeof *host, 0); }
static void device_round_trip(void) { round_trip(device, LARGE_SIZE, 0); }

/* The median round, which also leaves out the first one's warming up. */
static double microseconds_each(void (*operation)(void), int iterations) {
    double rounds[ROUNDS];
    for (int round = 0; round < ROUNDS; ++round) {
        MPI_Barrier(MPI_COMM_WORLD);
        const double start = now();
        for (int count = 0; count < iterations; ++count) operation();
        rounds[round] = 1e6 * (now() - start) / iterations;
    }
    return median(rounds, ROUNDS);
}

static void allocate(void) {
    for (int count = 0; count < LIVE_ALLOCATIONS; ++count) {
        void* small = NULL;
        require(cudaMalloc(&small, 256 + 15 * (size_t)count) == cudaSuccess, "cudaMalloc");
    }
    require(cudaMalloc((void**)&device, LARGE_SIZE) == cudaSuccess, "cudaMalloc");
    host = calloc(2, sizeof *host);
    require(host != NULL, "calloc");
}

static double device_gigabytes_per_second(int iterations) {
    require(cudaMemset(device, rank == 0, LARGE_SIZE) == cudaSuccess, "cudaMemset");
    require(cudaDeviceSynchronize() == cudaSuccess, "cudaDeviceSynchronize");
    const double one_way = microseconds_each(device_round_trip, iterations) / 2;
    char last = 0;
    cudaMemcpy(&last, device + LARGE_SIZE - 1, 1, cudaMemcpyDeviceToHost);
    require(last == 1, "the device message did not arrive");
    return LARGE_SIZE / one_way / 1e3;
}

int main(int argc, char** argv) {
    const char* launched_as = getenv("OMPI_COMM_WORLD_RANK");
    require(argc == 5 && launched_as, "usage: mpirun -n 2 messages FIFO ITERATIONS KIND STARTED");
    rank = (int)strtol(launched_as, NULL, 10);
    const int iterations = (int)strtol(argv[2], NULL, 10);
    allocate();

    /* Opening the FIFO waits for the peer, so that its start of CUDA is not timed as MPI_Init. */
    require(open(argv[1], rank == 0 ? O_RDONLY : O_WRONLY) >= 0, "cannot open the FIFO");
    const double before_init = now();
    MPI_Init(&argc, &argv);
    const double after_init = now();

    host[0] = 1;
    const double allreduce_us = microseconds_each(allreduce, iterations);
    require(host[1] == 2, "the allreduce gave a wrong sum");
    const double latency_us = microseconds_each(host_round_trip, iterations) / 2;
    const int with_device = strcmp(argv[3], "device") == 0;
    const double bandwidth = with_device ? device_gigabytes_per_second(1 + iterations / 1000) : 0;

    if (rank == 0) {
        printf("{\"init\": %g, \"startup\": %g, \"allreduce\": %g, \"latency\": %g",
               1e3 * (after_init - before_init), 1e3 * (after_init - strtod(argv[4], NULL)),
               allreduce_us, latency_us);
        if (with_device) printf(", \"bandwidth\": %g", bandwidth);
        puts("}");
    }
    return MPI_Finalize();
}
