/* Times a 16 MiB message between two ranks, from three kinds of device memory in turn. Rank 0
 * prints one JSON object, in microseconds.
 *
 *     pool_messages ROUNDS */
#include <cuda_runtime.h>
#include <memlocus.h>

#include "support/ranks.h"

enum { SIZE = 16 << 20, TRIPS_PER_ROUND = 4, MOST_ROUNDS = 100 };
enum { MALLOC, SLAB, ASYNC, KINDS };

static void allocate(void* buffers[KINDS]) {
    mlc_pool_t pool;
    void* neighbour = NULL;
    require(cudaMalloc(&buffers[MALLOC], SIZE) == cudaSuccess, "cudaMalloc");
    require(cudaMallocAsync(&buffers[ASYNC], SIZE, NULL) == cudaSuccess, "cudaMallocAsync");

    /* Cut the block from a larger slab, as in a pool that has seen some use. */
    require(mlc_pool_create(NULL, &pool) == MLC_OK &&
                mlc_pool_alloc(pool, 4 * (size_t)SIZE, NULL, &neighbour) == MLC_OK &&
                mlc_pool_free(neighbour, NULL) == MLC_OK &&
                mlc_pool_alloc(pool, SIZE, NULL, &neighbour) == MLC_OK &&
                mlc_pool_alloc(pool, SIZE, NULL, &buffers[SLAB]) == MLC_OK,
            "the slab pool failed");
}

static double microseconds_one_way(void* buffer, char mark) {
    require(cudaMemset(buffer, rank == 0 ? mark : 0, SIZE) == cudaSuccess, "cudaMemset");
    require(cudaDeviceSynchronize() == cudaSuccess, "cudaDeviceSynchronize");
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = now();
    for (int trip = 0; trip < TRIPS_PER_ROUND; ++trip) ping_pong(buffer, SIZE);
    const double elapsed = now() - start;

    char last = 0;
    cudaMemcpy(&last, (char*)buffer + SIZE - 1, 1, cudaMemcpyDeviceToHost);
    require(last == mark, "the message did not arrive");
    return 1e6 * elapsed / (2 * TRIPS_PER_ROUND);
}

int main(int argc, char** argv) {
    const int rounds = argc == 2 ? (int)strtol(argv[1], NULL, 10) : 0;
    require(rounds > 0 && rounds <= MOST_ROUNDS, "usage: mpirun -n 2 pool_messages ROUNDS");
    void* buffers[KINDS];
    allocate(buffers);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);

    double times[KINDS][MOST_ROUNDS];
    for (int round = 0; round < rounds; ++round) {
        for (int kind = 0; kind < KINDS; ++kind) {
            times[kind][round] = microseconds_one_way(buffers[kind], (char)(round + 1));
        }
    }
    if (rank == 0) {
        printf("{\"malloc\": %g, \"slab\": %g, \"async\": %g}\n", median(times[MALLOC], rounds),
               median(times[SLAB], rounds), median(times[ASYNC], rounds));
    }
    return MPI_Finalize();
}
