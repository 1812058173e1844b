/*
 * An application's own pool: equal blocks, cut from one cudaMalloc. It registers the slab and each
 * block in use, so that memlocus knows them without asking the driver, whatever the hook mode and
 * however the CUDA runtime is linked. For one thread at a time.
 */
#ifndef BLOCK_POOL_H
#define BLOCK_POOL_H

#include <stddef.h>

struct block_pool;

/* Both give NULL on failure. */
struct block_pool* block_pool_create(size_t block_size, size_t blocks);
void* block_pool_take(struct block_pool* pool, const char* name);

/* The GPU must have finished with the block. */
void block_pool_give_back(struct block_pool* pool, void* block);
void block_pool_destroy(struct block_pool* pool);

#endif
