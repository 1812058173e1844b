#include "memory.h"

#include "job.h"

#define CHUNK (2 * MIB)

/* What --default-stream per-thread turns the usual names into. */
cudaError_t cudaMallocAsync_ptsz(void** pointer, size_t size, cudaStream_t stream);
cudaError_t cudaFreeAsync_ptsz(void* pointer, cudaStream_t stream);

const char* name_of(kind_t kind) {
    static const char* const names[KINDS] = {
        "host", "pinned", "device", "pitched", "managed", "async", "per-thread", "own-pool", "vmm"};
    return names[kind];
}

kind_t take_kind(const char** list) {
    const char* name = *list;
    const size_t length = strcspn(name, ",");
    *list += length + (name[length] == ',');
    for (kind_t kind = 0; kind < KINDS; ++kind) {
        if (strlen(name_of(kind)) == length && !strncmp(name, name_of(kind), length)) return kind;
    }
    fail("there is no kind of memory \"%.*s\"", (int)length, name);
}

static cudaMemPool_t own_pool(void) {
    static _Thread_local cudaMemPool_t pool;
    struct cudaMemPoolProps properties = {.allocType = cudaMemAllocationTypePinned};
    properties.location = (struct cudaMemLocation){cudaMemLocationTypeDevice, own_device()};
    if (!pool) CUDA(cudaMemPoolCreate(&pool, &properties));
    return pool;
}

static char* map_chunks(size_t count, size_t size, int location, int handle_types) {
    const CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, own_device()},
                                    CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    const CUmemAllocationProp properties = {
        .type = CU_MEM_ALLOCATION_TYPE_PINNED,
        .requestedHandleTypes = (CUmemAllocationHandleType)handle_types,
        .location = {(CUmemLocationType)location, location == ON_THE_DEVICE ? own_device() : 0}};
    CUdeviceptr start = 0;
    CUDA(ENTRY(cuMemAddressReserve)(&start, count * size, 0, 0, 0));
    for (size_t at = 0; at < count; ++at) {
        CUmemGenericAllocationHandle handle = 0;
        CUDA(ENTRY(cuMemCreate)(&handle, size, &properties, 0));
        CUDA(ENTRY(cuMemMap)(start + at * size, size, 0, handle, 0));
        CUDA(ENTRY(cuMemRelease)(handle));
    }
    CUDA(ENTRY(cuMemSetAccess)(start, count * size, &access, 1));
    return (char*)start;
}

buffer_t map_chunk(size_t size, int location, int handle_types) {
    start_cuda();
    return (buffer_t){VMM, map_chunks(1, size, location, handle_types), size};
}

/* A buffer of the kind VMM starts in the middle of its first chunk. */
static size_t chunks_for(size_t size) { return (CHUNK / 2 + size + CHUNK - 1) / CHUNK; }

buffer_t allocate(kind_t kind, size_t size) {
    enum { ROW = 1000 };
    void* data = NULL;
    size_t pitch = 0;
    if (kind != HOST) start_cuda();
    switch (kind) {
        case HOST: data = calloc(1, size); break;
        case PINNED: CUDA(cudaMallocHost(&data, size)); break;
        case DEVICE: CUDA(cudaMalloc(&data, size)); break;
        case PITCHED: CUDA(cudaMallocPitch(&data, &pitch, ROW, size / ROW + 1)); break;
        case MANAGED: CUDA(cudaMallocManaged(&data, size, cudaMemAttachGlobal)); break;
        case ASYNC: CUDA(cudaMallocAsync(&data, size, NULL)); break;
        case PER_THREAD: CUDA(cudaMallocAsync_ptsz(&data, size, NULL)); break;
        case OWN_POOL: CUDA(cudaMallocFromPoolAsync(&data, size, own_pool(), NULL)); break;
        default: data = map_chunks(chunks_for(size), CHUNK, ON_THE_DEVICE, 0) + CHUNK / 2;
    }
    REQUIRE(data, "out of memory");
    if (kind == ASYNC || kind == OWN_POOL) CUDA(cudaStreamSynchronize(NULL));
    if (kind == PER_THREAD) CUDA(cudaStreamSynchronize(cudaStreamPerThread));
    return (buffer_t){kind, data, size};
}

static void unmap_chunks(buffer_t buffer) {
    const CUdeviceptr start = (CUdeviceptr)buffer.data - CHUNK / 2;
    CUDA(ENTRY(cuMemUnmap)(start, chunks_for(buffer.size) * CHUNK));
    CUDA(ENTRY(cuMemAddressFree)(start, chunks_for(buffer.size) * CHUNK));
}

void release(buffer_t buffer) {
    switch (buffer.kind) {
        case HOST: free(buffer.data); break;
        case PINNED: CUDA(cudaFreeHost(buffer.data)); break;
        case ASYNC:
        case OWN_POOL: CUDA(cudaFreeAsync(buffer.data, NULL)); break;
        case PER_THREAD: CUDA(cudaFreeAsync_ptsz(buffer.data, NULL)); break;
        case VMM: unmap_chunks(buffer); break;
        default: CUDA(cudaFree(buffer.data));
    }
}

buffer_t part_of(buffer_t buffer, size_t offset, size_t size) {
    REQUIRE(offset + size <= buffer.size, "a part lies outside its buffer");
    return (buffer_t){buffer.kind, buffer.data + offset, size};
}

static void copy(kind_t kind, void* to, const void* from, size_t size) {
    if (kind < DEVICE) {
        memcpy(to, from, size);
        return;
    }
    CUDA(ENTRY(cuMemcpy)((CUdeviceptr)to, (CUdeviceptr)from, size));
    CUDA(cudaStreamSynchronize(NULL)); /* a copy from pageable memory may return early */
}

void store(buffer_t buffer, const void* bytes) {
    copy(buffer.kind, buffer.data, bytes, buffer.size);
}

void load(buffer_t buffer, void* bytes) { copy(buffer.kind, bytes, buffer.data, buffer.size); }

void expect_bytes(buffer_t buffer, const void* expected) {
    const buffer_t found = allocate(HOST, buffer.size);
    load(buffer, found.data);
    if (memcmp(found.data, expected, buffer.size) != 0) {
        size_t at = 0;
        while (found.data[at] == ((const char*)expected)[at]) ++at;
        fail("wrong data at byte %zu of %zu", at, buffer.size);
    }
    release(found);
}

uint32_t new_seed(void) {
    static uint32_t seed;
    return seed += 0x9e3779b9;
}

void* make_pattern(size_t size, uint32_t seed) {
    const size_t count = size / sizeof seed + 1;
    uint32_t* words = (uint32_t*)allocate(HOST, count * sizeof seed).data;
    for (uint32_t at = 0; at < count; ++at) words[at] = seed + at;
    return words;
}

static void with_pattern(void (*use)(buffer_t, const void*), buffer_t buffer, uint32_t seed) {
    void* pattern = make_pattern(buffer.size, seed);
    use(buffer, pattern);
    free(pattern);
}

void fill(buffer_t buffer, uint32_t seed) { with_pattern(store, buffer, seed); }

void expect_pattern(buffer_t buffer, uint32_t seed) { with_pattern(expect_bytes, buffer, seed); }

long free_mib(void) {
    size_t available = 0, total = 0;
    start_cuda();
    CUDA(cudaDeviceSynchronize());
    MPI_Barrier(world);
    CUDA(cudaMemGetInfo(&available, &total));
    MPI_Barrier(world);
    return (long)(available / MIB);
}
