/* A program that uses CUDA's pools sees the driver's own addresses, counters and waits. A wait that
 * the driver lacks is a deadlock here, which the harness ends. */
#include "../harness/transfer.h"

static cudaMemPool_t default_pool(void) {
    cudaMemPool_t pool = NULL;
    start_cuda();
    CUDA(cudaDeviceGetDefaultMemPool(&pool, own_device()));
    return pool;
}

static uint64_t counter(enum cudaMemPoolAttr which) {
    uint64_t bytes = 0;
    CUDA(cudaMemPoolGetAttribute(default_pool(), which, &bytes));
    return bytes;
}

static void set(enum cudaMemPoolAttr which, uint64_t bytes) {
    CUDA(cudaMemPoolSetAttribute(default_pool(), which, &bytes));
}

/* Returns what the pool still holds. */
static uint64_t trim(void) {
    start_cuda();
    CUDA(cudaDeviceSynchronize());
    CUDA(cudaMemPoolTrimTo(default_pool(), 0));
    set(cudaMemPoolAttrReservedMemHigh, 0);
    return counter(cudaMemPoolAttrReservedMemCurrent);
}

static cudaStream_t new_stream(void) {
    cudaStream_t stream = NULL;
    start_cuda();
    CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

static void* take(size_t size, cudaStream_t stream) {
    void* data = NULL;
    CUmemoryPool owner = NULL;
    CUDA(cudaMallocAsync(&data, size, stream));
    CUDA(ENTRY(cuPointerGetAttribute)(&owner, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE,
                                      (CUdeviceptr)data));
    REQUIRE(owner == default_pool(), "the address is not the pool's");
    return data;
}

/* Rank 0 may fill a simulated GPU. Other jobs may be using a real one. */
static size_t room(void) {
    size_t available = 0, total = 0;
    start_cuda();
    CUDA(cudaMemGetInfo(&available, &total));
    return is_simulated() && rank == 0 ? available : 512 * MIB;
}

/* A peer has seen it, so whatever shares memory has had its chance. */
static buffer_t sent_buffer(size_t size) {
    const buffer_t buffer = {ASYNC, take(size, NULL), size};
    CUDA(cudaStreamSynchronize(NULL));
    transfer(part_of(buffer, 0, LONG), 0);
    return buffer;
}

SCENARIO(pool_trim) {
    const uint64_t held = trim();
    const size_t size = room();
    set(cudaMemPoolAttrReleaseThreshold, UINT64_MAX);
    const buffer_t kept = sent_buffer(LONG);
    release(sent_buffer(size / 2));
    REQUIRE(counter(cudaMemPoolAttrReservedMemCurrent) >= size / 2, "the pool counts too little");
    REQUIRE(trim() <= held + 64 * MIB, "a trim left the memory in the pool");
    release(allocate(DEVICE, size / 10 * 6));
    release(kept);
    set(cudaMemPoolAttrReleaseThreshold, 0);
}

/* The simulated pool uses a block again only once its free has run, so it takes more. */
static void expect_peak(uint64_t held, size_t least, size_t most) {
    const uint64_t peak = counter(cudaMemPoolAttrReservedMemHigh);
    REQUIRE(peak >= least && (is_simulated() || peak <= held + most), "the pool took %d MiB",
            (int)(peak / MIB));
}

/* An H100's pool takes 416 MiB. */
SCENARIO(pool_growth) {
    cudaStream_t busy = new_stream();
    const uint64_t held = trim();
    const gate_t gate = close_gate(busy);
    for (size_t size = 100 * MIB; size < 300 * MIB; size += 18 * MIB) {
        CUDA(cudaFreeAsync(take(size, busy), busy));
    }
    open_gate(gate);
    expect_peak(held, 298 * MIB, 832 * MIB);
    trim();
}

SCENARIO(pool_between_streams) {
    cudaStream_t streams[] = {new_stream(), new_stream()};
    cudaEvent_t done = NULL;
    CUDA(cudaEventCreateWithFlags(&done, cudaEventDisableTiming));
    const uint64_t held = trim();
    const gate_t gate = close_gate(streams[0]);
    for (int turn = 0; turn < 20; ++turn) {
        cudaStream_t stream = streams[turn % 2];
        CUDA(cudaFreeAsync(take(64 * MIB, stream), stream));
        CUDA(cudaEventRecord(done, stream));
        CUDA(cudaStreamWaitEvent(streams[1 - turn % 2], done, 0));
    }
    open_gate(gate);
    expect_peak(held, 64 * MIB, 128 * MIB);
    trim();
}

SCENARIO(pool_after_old_free) {
    cudaStream_t other = new_stream();
    release(sent_buffer(32 * MIB));
    const gate_t gate = close_gate(NULL);
    CUDA(cudaFreeAsync(take(32 * MIB, other), other));
    CUDA(cudaStreamSynchronize(other));
    open_gate(gate);
}

/* The driver may refuse, or make the second stream wait. The caller does not wait. */
SCENARIO(pool_full) {
    cudaStream_t waiting = new_stream(), other = new_stream();
    const struct cudaMemPoolProps properties = {.allocType = cudaMemAllocationTypePinned,
                                                .location = {cudaMemLocationTypeDevice, 0},
                                                .maxSize = 64 * MIB};
    cudaMemPool_t pool = NULL;
    void* data = NULL;
    CUDA(cudaMemPoolCreate(&pool, &properties));
    CUDA(cudaMallocFromPoolAsync(&data, properties.maxSize, pool, waiting));
    const gate_t gate = close_gate(waiting);
    CUDA(cudaFreeAsync(data, waiting));
    const cudaError_t result = cudaMallocFromPoolAsync(&data, properties.maxSize, pool, other);
    open_gate(gate);
    REQUIRE(result == cudaSuccess || cudaGetLastError() == cudaErrorMemoryAllocation,
            "a full pool returned %d", result);
    if (result == cudaSuccess) CUDA(cudaFreeAsync(data, other));
    CUDA(cudaDeviceSynchronize());
    CUDA(cudaMemPoolDestroy(pool));
}

SCENARIO(pool_failed_malloc) {
    cudaStream_t waiting = new_stream();
    void* data = sent_buffer(32 * MIB).data;
    const gate_t gate = close_gate(waiting);
    CUDA(cudaFreeAsync(data, waiting));
    REQUIRE(cudaMalloc(&data, MIB * MIB) == cudaErrorMemoryAllocation, "the GPU has a terabyte");
    cudaGetLastError();
    open_gate(gate);
}

static void* free_and_synchronize(void* data) {
    cudaStream_t stream = new_stream();
    CUDA(cudaFreeAsync(data, stream));
    CUDA(cudaStreamSynchronize(stream));
    return NULL;
}

SCENARIO(pool_free_on_thread) {
    void* data = sent_buffer(32 * MIB).data;
    const gate_t gate = close_gate(new_stream());
    on_a_new_thread(free_and_synchronize, data);
    open_gate(gate);
}

/* Pool memory outlives a reset, and can then be given back. No GPU message may follow. */
SCENARIO(pool_reset) {
    const size_t size = room() / 10 * 6;
    const buffer_t live = sent_buffer(size);
    MPI_Barrier(world);
    reset_device();
    REQUIRE(counter(cudaMemPoolAttrUsedMemCurrent) >= size, "the pool forgot its memory");
    release(live);
    trim();
    release(allocate(ASYNC, size));
}
