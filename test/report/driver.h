/* The few driver calls that these programs make, on the simulated driver or a real one. */
#ifndef MLC_TEST_REPORT_DRIVER_H
#define MLC_TEST_REPORT_DRIVER_H

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static inline void check_result(int result, const char* name) {
    if (result == 0) return;
    fprintf(stderr, "%s returned %d\n", name, result);
    exit(1);
}

#define CU(name, parameters, ...) \
    check_result(                 \
        ((int(*) parameters)dlsym(dlopen("libcuda.so.1", RTLD_LAZY), #name))(__VA_ARGS__), #name)

static inline void release_context(void) {
    /* It fails in a forked child. */
    ((int (*)(int))dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuDevicePrimaryCtxRelease_v2"))(0);
}

/* As the CUDA runtime does, down to letting go of the context at exit. */
static inline void enter_context(void) {
    void* context = NULL;
    CU(cuInit, (unsigned), 0);
    CU(cuDevicePrimaryCtxRetain, (void**, int), &context, 0);
    CU(cuCtxSetCurrent, (void*), context);
    atexit(release_context);
}

static inline void* allocate(size_t size) {
    void* buffer = NULL;
    CU(cuMemAlloc_v2, (void**, size_t), &buffer, size);
    return buffer;
}

static inline void* allocate_async(size_t size) {
    void* buffer = NULL;
    CU(cuMemAllocAsync, (void**, size_t, void*), &buffer, size, NULL);
    CU(cuStreamSynchronize, (void*), NULL);
    return buffer;
}

static inline void* allocate_managed(size_t size) {
    enum { kAttachGlobal = 1 };
    void* buffer = NULL;
    CU(cuMemAllocManaged, (void**, size_t, unsigned), &buffer, size, kAttachGlobal);
    return buffer;
}

static inline void release(void* buffer) { CU(cuMemFree_v2, (void*), buffer); }

#endif
