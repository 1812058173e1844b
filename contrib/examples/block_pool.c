#include "block_pool.h"

#include <cuda_runtime.h>
#include <memlocus.h>
#include <stdlib.h>

struct block_pool {
    char* slab;
    size_t block_size;
    size_t blocks;
    mlc_region_t slab_region;
    mlc_region_t regions[]; /* one for each block; zero, which is never a handle, if it is free */
};

static int register_as(const char* name, void* base, size_t length, mlc_region_t* region) {
    const mlc_region_attr_t attr = {
        .struct_size = sizeof attr, .name = name, .kind = MLC_KIND_DEVICE};
    return mlc_register(base, length, &attr, region) == MLC_OK;
}

static void deregister(mlc_region_t* region) {
    if (region->value != 0) mlc_deregister(*region);
    region->value = 0;
}

struct block_pool* block_pool_create(size_t block_size, size_t blocks) {
    struct block_pool* pool = calloc(1, sizeof *pool + blocks * sizeof *pool->regions);
    if (pool == NULL || mlc_init() != MLC_OK) {
        free(pool);
        return NULL;
    }
    pool->block_size = block_size;
    pool->blocks = blocks;
    if (cudaMalloc((void**)&pool->slab, block_size * blocks) != cudaSuccess ||
        !register_as("block pool", pool->slab, block_size * blocks, &pool->slab_region)) {
        block_pool_destroy(pool);
        return NULL;
    }
    return pool;
}

void* block_pool_take(struct block_pool* pool, const char* name) {
    for (size_t index = 0; index < pool->blocks; ++index) {
        if (pool->regions[index].value != 0) continue;
        char* block = pool->slab + index * pool->block_size;
        return register_as(name, block, pool->block_size, &pool->regions[index]) ? block : NULL;
    }
    return NULL;
}

void block_pool_give_back(struct block_pool* pool, void* block) {
    deregister(&pool->regions[(size_t)((char*)block - pool->slab) / pool->block_size]);
}

/* Deregister first: in some hook modes memlocus does not see the cudaFree. */
void block_pool_destroy(struct block_pool* pool) {
    for (size_t index = 0; index < pool->blocks; ++index) deregister(&pool->regions[index]);
    deregister(&pool->slab_region);
    cudaFree(pool->slab);
    free(pool);
    mlc_finalize();
}
