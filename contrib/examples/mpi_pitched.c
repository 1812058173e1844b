/*
 * Rank 0 sends the last rows of a pitched GPU buffer to rank 1, which checks them.
 *
 * This is an ordinary MPI program that knows nothing of memlocus. Stock UCX 1.22 treats those rows
 * as host memory, and crashes; under `memlocus run` they arrive.
 *
 *     mpicc mpi_pitched.c -o example -l:libcuda.so.1
 *     mpirun -n 2 memlocus run -- ./example
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

/* What cuda.h would declare, so that no CUDA Toolkit is needed. */
int cuInit(unsigned flags);
int cuDeviceGet(int* device, int ordinal);
int cuDevicePrimaryCtxRetain(void** context, int device);
int cuCtxSetCurrent(void* context);
int cuCtxSynchronize(void);
int cuMemAllocPitch_v2(char** buffer, size_t* pitch, size_t width, size_t height, unsigned element);
int cuMemcpyHtoD_v2(void* to, const void* from, size_t length);
int cuMemcpyDtoH_v2(void* to, const void* from, size_t length);
int cuMemFree_v2(void* buffer);

enum { WIDTH = 1000, HEIGHT = 4000, ROWS_SENT = 4 };

static void require(int holds, const char* what) {
    if (holds) return;
    fprintf(stderr, "failed: %s\n", what);
    MPI_Abort(MPI_COMM_WORLD, 1);
    exit(1);
}

#define CUDA(call) require((call) == 0, #call)

static int mpi_takes_gpu_memory(void) {
#if defined(MPIX_CUDA_AWARE_SUPPORT) && MPIX_CUDA_AWARE_SUPPORT
    return MPIX_Query_cuda_support();
#else
    return 0;
#endif
}

static unsigned char pattern(size_t offset) { return (unsigned char)(offset % 251 + 1); }

static void send_rows(char* rows, unsigned char* host, int length, int direct) {
    for (int offset = 0; offset < length; ++offset) host[offset] = pattern(offset);
    CUDA(cuMemcpyHtoD_v2(rows, host, length));
    CUDA(cuCtxSynchronize());
    memset(host, 0, length);

    if (!direct) CUDA(cuMemcpyDtoH_v2(host, rows, length));
    MPI_Send(direct ? (void*)rows : host, length, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
}

static void receive_rows(char* rows, unsigned char* host, int length, int direct) {
    MPI_Recv(direct ? (void*)rows : host, length, MPI_BYTE, 0, 0, MPI_COMM_WORLD,
             MPI_STATUS_IGNORE);
    if (!direct) CUDA(cuMemcpyHtoD_v2(rows, host, length));

    CUDA(cuMemcpyDtoH_v2(host, rows, length));
    for (int offset = 0; offset < length; ++offset) {
        require(host[offset] == pattern(offset), "the rows arrive as they were sent");
    }
    printf("The last %d rows arrived intact, %s.\n", ROWS_SENT,
           direct ? "straight from GPU memory"
                  : "staged through the host: this MPI cannot send GPU memory");
}

int main(int argc, char** argv) {
    int rank = 0, ranks = 0, device = 0;
    void* context = NULL;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    require(ranks == 2, "there are two ranks");

    CUDA(cuInit(0));
    CUDA(cuDeviceGet(&device, 0));
    CUDA(cuDevicePrimaryCtxRetain(&context, device));
    CUDA(cuCtxSetCurrent(context));

    char* buffer = NULL;
    size_t pitch = 0;
    CUDA(cuMemAllocPitch_v2(&buffer, &pitch, WIDTH, HEIGHT, 4));
    char* rows = buffer + pitch * (HEIGHT - ROWS_SENT);
    const int length = (int)(pitch * ROWS_SENT);
    unsigned char* host = calloc(length, 1);
    require(host != NULL, "calloc");

    (rank == 0 ? send_rows : receive_rows)(rows, host, length, mpi_takes_gpu_memory());

    free(host);
    MPI_Barrier(MPI_COMM_WORLD);
    CUDA(cuMemFree_v2(buffer));
    MPI_Finalize();
    return 0;
}
