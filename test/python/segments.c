/* Stands in for PyTorch's libc10_cuda.so, as far as memlocus is concerned with it. */
#include <stddef.h>

int cudaMalloc(void** block, size_t size); /* NOLINT(readability-identifier-naming) */
int cudaFree(void* block);                 /* NOLINT(readability-identifier-naming) */

int malloc_segment(void** block, size_t size) { return cudaMalloc(block, size); }
int free_segment(void* block) { return cudaFree(block); }
