/* Messages from memory that changes between them. A peer's stale mapping would bring old data. */
#include <cuda_runtime.h>

#include "job.h"

void send_and_reuse(kind_t kind) {
    const buffer_t neighbour = allocate_buffer(kind, MIB + 256);
    for (size_t size = MESSAGE + 4096; size < 64 * MIB; size *= 3) {
        for (int life = 0; life < 2; ++life) {
            const buffer_t buffer = allocate_buffer(kind, size);
            transfer(buffer.data, MESSAGE, life, 1 - life);
            transfer(buffer.data + size - MESSAGE, MESSAGE, 1 - life, life);
            free_buffer(buffer);
        }
        CUDA(cudaDeviceSynchronize());
    }
    free_buffer(neighbour);
}

/* The driver hands out the trimmed memory's address again. */
void trim_between_messages(kind_t kind) {
    cudaMemPool_t pool = own_pool();
    if (kind != OWN_POOL) CUDA(cudaDeviceGetMemPool(&pool, 0));
    for (int life = 0; life < 3; ++life) {
        const buffer_t buffer = allocate_buffer(kind, MESSAGE);
        transfer_both_ways(buffer.data, MESSAGE);
        free_buffer(buffer);
        CUDA(cudaDeviceSynchronize());
        CUDA(cudaMemPoolTrimTo(pool, 0));
    }
}

static void unmap(const char* start, size_t size) { CUDA(cuMemUnmap((CUdeviceptr)start, size)); }

static void release(const char* start, size_t mapped, size_t reserved) {
    unmap(start, mapped);
    CUDA(cuMemAddressFree((CUdeviceptr)start, reserved));
}

/* As PyTorch's expandable segments do. Each message spans the old end. */
void grow_reservation(kind_t kind) {
    (void)kind;
    const size_t reserved = 1024 * MIB;
    char* start = reserve(reserved);
    size_t mapped = MESSAGE;
    map_chunks(start, mapped, CHUNK);
    transfer_both_ways(start, MESSAGE);
    for (size_t chunk = CHUNK; chunk <= 4 * CHUNK; chunk *= 2) {
        map_chunks(start + mapped, chunk, chunk);
        transfer_both_ways(start + mapped - MESSAGE + MIB, MESSAGE);
        mapped += chunk;
    }
    transfer_both_ways(start, mapped);
    release(start, mapped, reserved);
}

/* One rank at a time, so that a stale mapping at one end cannot hide one at the other. */
void remap_chunks(kind_t kind) {
    (void)kind;
    const size_t size = 4 * CHUNK;
    char* start = reserve(size);
    map_chunks(start, size, CHUNK);
    transfer_both_ways(start, size);
    const struct {
        size_t offset, size, chunk;
    } changes[] = {{CHUNK, CHUNK, CHUNK}, {0, size, CHUNK}, {0, size, size}, {0, size, 2 * CHUNK}};
    for (size_t at = 0; at < sizeof changes / sizeof *changes; ++at) {
        for (int changer = 0; changer < 2; ++changer) {
            if (rank == changer) {
                unmap(start + changes[at].offset, changes[at].size);
                map_chunks(start + changes[at].offset, changes[at].size, changes[at].chunk);
            }
            transfer_both_ways(start + MIB, size - 2 * MIB);
        }
    }
    release(start, size, size);
}

/* The driver is asked for the same address each time. */
void replace_reservation(kind_t kind) {
    (void)kind;
    const size_t sizes[] = {4 * CHUNK, 4 * CHUNK, 2 * CHUNK, 3 * CHUNK};
    CUdeviceptr address = 0;
    for (size_t at = 0; at < sizeof sizes / sizeof *sizes; ++at) {
        CUDA(cuMemAddressReserve(&address, sizes[at], 0, address, 0));
        char* start = (char*)address; /* NOLINT(performance-no-int-to-ptr) */
        map_chunks(start, sizes[at], CHUNK);
        transfer_both_ways(start + sizes[at] - MESSAGE, MESSAGE);
        release(start, sizes[at], sizes[at]);
    }
}
