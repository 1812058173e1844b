/* What the MPI examples share. They call the driver, so that no CUDA Toolkit is needed. */
#ifndef MPI_COMMON_H
#define MPI_COMMON_H

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

/* What cuda.h would declare. */
int cuInit(unsigned flags);
int cuDeviceGet(int* device, int ordinal);
int cuDevicePrimaryCtxRetain(void** context, int device);
int cuCtxSetCurrent(void* context);
int cuStreamSynchronize(void* stream);
int cuMemAlloc_v2(char** buffer, size_t length);
int cuMemAllocAsync(char** buffer, size_t length, void* stream);
int cuMemAllocPitch_v2(char** buffer, size_t* pitch, size_t width, size_t height, unsigned element);
int cuMemcpyHtoD_v2(void* to, const void* from, size_t length);
int cuMemcpyDtoH_v2(void* to, const void* from, size_t length);
int cuMemFreeAsync(void* buffer, void* stream);
int cuMemFree_v2(void* buffer);

static inline void require(int holds, const char* what) {
    if (holds) return;
    fprintf(stderr, "failed: %s\n", what);
    MPI_Abort(MPI_COMM_WORLD, 1);
    exit(1);
}

#define CUDA(call) require((call) == 0, #call)

/* Starts MPI, then CUDA on the first GPU, and returns the rank. */
static inline int start(void) {
    int rank = 0, ranks = 0, ordinal = 0, device = 0;
    void* context = NULL;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    require(ranks == 2, "there are two ranks");

    /* Like most programs, it sends something before it starts CUDA. From its first message on,
     * UCX believes its own hooks about new memory, and does not ask the driver. */
    MPI_Bcast(&ordinal, 1, MPI_INT, 0, MPI_COMM_WORLD);

    CUDA(cuInit(0));
    CUDA(cuDeviceGet(&device, ordinal));
    CUDA(cuDevicePrimaryCtxRetain(&context, device));
    CUDA(cuCtxSetCurrent(context));
    return rank;
}

static inline int compare(const void* left, const void* right) {
    const double a = *(const double*)left, b = *(const double*)right;
    return (a > b) - (a < b);
}

static inline double median(double* numbers, int count) {
    qsort(numbers, count, sizeof *numbers, compare);
    return numbers[count / 2];
}

static inline unsigned char pattern(int offset, int number) {
    return (unsigned char)((offset + number) % 251 + 1);
}

/*
 * Rank 0 fills its GPU buffer with the payload of that number, and sends it to rank 1's, where it
 * is checked. Returns the seconds that this rank spent on the transfer.
 */
static inline double pass_message(int rank, char* buffer, int length, int number) {
    unsigned char* host = calloc(length, 1);
    require(host != NULL, "calloc");
    for (int at = 0; rank == 0 && at < length; ++at) host[at] = pattern(at, number);
    CUDA(cuMemcpyHtoD_v2(buffer, host, length));
    CUDA(cuStreamSynchronize(NULL));

    MPI_Barrier(MPI_COMM_WORLD);
    const double began = MPI_Wtime();
    if (rank == 0) {
        MPI_Send(buffer, length, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    } else {
        MPI_Recv(buffer, length, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    const double seconds = MPI_Wtime() - began;

    if (rank == 1) CUDA(cuMemcpyDtoH_v2(host, buffer, length));
    for (int at = 0; rank == 1 && at < length; ++at) {
        require(host[at] == pattern(at, number), "the payload arrives as it was sent");
    }
    free(host);
    MPI_Barrier(MPI_COMM_WORLD);
    return seconds;
}

#endif
