/* Device memory of each kind that programs hand to MPI, and payloads that show a misplaced byte. */
#ifndef MLC_BENCH_BUFFERS_H
#define MLC_BENCH_BUFFERS_H

#include <cuda.h>
#include <cuda_runtime.h>
#include <stdint.h>
#include <string.h>

#include "ranks.h"

#define CUDA(call) require((int)(call) == 0, #call)
#define MIB ((size_t)1 << 20)
#define CHUNK (2 * MIB)

typedef enum { MALLOC, ASYNC, VMM, MANAGED, PAGE_LOCKED, HOST, KINDS } kind_t;
static const char* const kind_names[KINDS] = {"malloc",  "async",  "vmm",
                                              "managed", "pinned", "host"};

typedef struct {
    kind_t kind;
    char* data;
    size_t size;
} buffer_t;

static inline kind_t kind_named(const char* name) {
    int kind = 0;
    while (kind < KINDS && strcmp(name, kind_names[kind]) != 0) ++kind;
    require(kind < KINDS, "a kind is malloc, async, vmm, managed, pinned or host");
    return (kind_t)kind;
}

static inline char* reserve(size_t size) {
    CUdeviceptr start = 0;
    CUDA(cuMemAddressReserve(&start, size, 0, 0, 0));
    return (char*)start; /* NOLINT(performance-no-int-to-ptr) */
}

/* The chunks have no shareable handle type, as in a program that never thought of sharing them. */
static inline void map_chunks(const char* start, size_t size, size_t chunk_size) {
    const CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                            .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    const CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    for (size_t offset = 0; offset < size; offset += chunk_size) {
        CUmemGenericAllocationHandle chunk = 0;
        CUDA(cuMemCreate(&chunk, chunk_size, &properties, 0));
        CUDA(cuMemMap((CUdeviceptr)start + offset, chunk_size, 0, chunk, 0));
        CUDA(cuMemRelease(chunk));
    }
    CUDA(cuMemSetAccess((CUdeviceptr)start, size, &access, 1));
}

/* A VMM buffer starts in the middle of a chunk. */
static inline size_t reservation_for(size_t size) {
    return (CHUNK / 2 + size + CHUNK - 1) / CHUNK * CHUNK;
}

/* The memory is ready once the default stream has been synchronised. */
static inline buffer_t allocate_buffer(kind_t kind, size_t size) {
    void* data = NULL;
    if (kind == MALLOC) CUDA(cudaMalloc(&data, size));
    if (kind == ASYNC) CUDA(cudaMallocAsync(&data, size, NULL));
    if (kind == MANAGED) CUDA(cudaMallocManaged(&data, size, cudaMemAttachGlobal));
    if (kind == PAGE_LOCKED) CUDA(cudaMallocHost(&data, size));
    if (kind == HOST) require((data = malloc(size)) != NULL, "malloc");
    if (kind == VMM) {
        char* start = reserve(reservation_for(size));
        map_chunks(start, reservation_for(size), CHUNK);
        data = start + CHUNK / 2;
    }
    return (buffer_t){kind, data, size};
}

static inline void free_buffer(buffer_t buffer) {
    if (buffer.kind == MALLOC || buffer.kind == MANAGED) CUDA(cudaFree(buffer.data));
    if (buffer.kind == ASYNC) CUDA(cudaFreeAsync(buffer.data, NULL));
    if (buffer.kind == PAGE_LOCKED) CUDA(cudaFreeHost(buffer.data));
    if (buffer.kind == HOST) free(buffer.data);
    if (buffer.kind == VMM) {
        const CUdeviceptr start = (CUdeviceptr)buffer.data - CHUNK / 2;
        CUDA(cuMemUnmap(start, reservation_for(buffer.size)));
        CUDA(cuMemAddressFree(start, reservation_for(buffer.size)));
    }
}

/* Word i of a payload is its seed plus i, so its tail is the payload of a later seed. */
static inline uint32_t* make_payload(size_t size, uint32_t seed) {
    uint32_t* words = malloc(size + sizeof *words);
    require(words != NULL, "malloc");
    for (size_t word = 0; word <= size / sizeof *words; ++word) words[word] = seed + (uint32_t)word;
    return words;
}

static inline void write_payload(char* device, size_t size, uint32_t seed) {
    uint32_t* payload = make_payload(size, seed);
    CUDA(cudaMemcpy(device, payload, size, cudaMemcpyHostToDevice));
    CUDA(cudaStreamSynchronize(NULL)); /* a copy from pageable memory may return early */
    free(payload);
}

static inline void check_payload(const char* device, size_t size, uint32_t seed) {
    uint32_t* expected = make_payload(size, seed);
    void* found = malloc(size);
    require(found != NULL, "malloc");
    CUDA(cudaMemcpy(found, device, size, cudaMemcpyDeviceToHost));
    require(memcmp(found, expected, size) == 0, "a message brought wrong data");
    free(found);
    free(expected);
}

#endif
