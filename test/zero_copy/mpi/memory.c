/* Memory that was sent comes back when it is freed. These need the device to themselves. */
#include <cuda_runtime.h>

#include "job.h"

enum { BUFFERS = 8 };

static int64_t available_once_synchronized(void) {
    size_t available = 0, total = 0;
    barrier();
    CUDA(cudaDeviceSynchronize());
    barrier();
    CUDA(cudaMemGetInfo(&available, &total));
    barrier();
    return (int64_t)available;
}

static void check_given_back(int64_t available_before) {
    const int64_t held = (available_before - available_once_synchronized()) / (int64_t)MIB;
    if (rank == 0) printf("%lld MiB are still held\n", (long long)held);
    require(rank != 0 || held < 64, "freed memory was not given back");
}

/* A peer pins all of a plain allocation, but only those chunks that its messages touch. */
static buffer_t sent_buffer(kind_t kind, size_t size) {
    const buffer_t buffer = allocate_buffer(kind, kind == VMM ? size / 8 : size);
    transfer_both_ways(buffer.data, MESSAGE);
    return buffer;
}

void free_many_at_once(kind_t kind) {
    const int64_t before = available_once_synchronized();
    buffer_t buffers[BUFFERS];
    for (int at = 0; at < BUFFERS; ++at) buffers[at] = sent_buffer(kind, 128 * MIB);
    for (int at = 0; at < BUFFERS; ++at) free_buffer(buffers[at]);
    check_given_back(before);
}

void free_each_before_a_larger(kind_t kind) {
    const int64_t before = available_once_synchronized();
    for (size_t at = 0; at < BUFFERS; ++at) free_buffer(sent_buffer(kind, (64 + 32 * at) * MIB));
    check_given_back(before);
}

/* The peer does nothing to help: it waits in MPI. The second allocation is larger, so that a pool
 * cannot hand out the first again. */
void reallocate_most_of_the_device(kind_t kind) {
    size_t available = 0, total = 0;
    available_once_synchronized();
    CUDA(cudaMemGetInfo(&available, &total));
    for (size_t percent = 60; percent <= 62; ++percent) {
        const buffer_t buffer = allocate_buffer(kind, rank == 0 ? total / 100 * percent : MESSAGE);
        transfer_both_ways(buffer.data, MESSAGE);
        free_buffer(buffer);
    }
}

/* Those that would block another thread of the rank, unseen by this one. */
static uint64_t blocking_calls(void) {
    if (!SIM(calls)) return 0;
    return SIM(calls)("cuIpcCloseMemHandle") + SIM(calls)("cuCtxSynchronize");
}

/* Rank 1's long kernel ends only after its other work has, so any wait for it is a hang. */
static void work_beside_a_long_kernel(void (*meanwhile)(buffer_t), buffer_t buffer) {
    cudaStream_t busy = NULL, other = NULL;
    void* finished = NULL;
    CUDA(cudaStreamCreateWithFlags(&busy, cudaStreamNonBlocking));
    CUDA(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
    CUDA(cudaHostAlloc(&finished, sizeof(uint32_t), cudaHostAllocMapped));
    *(volatile uint32_t*)finished = 0;
    /* The driver waits for the device when it first loads this kernel. */
    CUDA(cudaMemsetAsync(buffer.data, 0, MIB, other));
    CUDA(cudaStreamSynchronize(other));

    CUDA(cuStreamWaitValue32(busy, (CUdeviceptr)finished, 1, 0));
    const uint64_t waits = blocking_calls();
    meanwhile(buffer);
    for (int launch = 0; launch < 20; ++launch) {
        usleep(5000); /* the news of the free is on its way */
        CUDA(cudaMemsetAsync(buffer.data, 0, MIB, other));
        CUDA(cudaStreamSynchronize(other));
    }
    require(blocking_calls() == waits, "something waited for the context");
    require(cudaStreamQuery(busy) == cudaErrorNotReady, "the long kernel ended early");
    *(volatile uint32_t*)finished = 1;
    CUDA(cudaStreamSynchronize(busy));
}

static void rank_0_frees(buffer_t buffer) {
    barrier();
    if (rank == 0) free_buffer(buffer);
    if (rank == 0) CUDA(cudaDeviceSynchronize());
    barrier();
}

void free_beside_a_long_kernel(kind_t kind) {
    const int64_t before = available_once_synchronized();
    const buffer_t buffer = sent_buffer(kind, 256 * MIB);
    if (rank == 0) {
        rank_0_frees(buffer);
    } else {
        work_beside_a_long_kernel(rank_0_frees, buffer);
        free_buffer(buffer);
    }
    check_given_back(before);
}
