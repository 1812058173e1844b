/* A preloaded profiler that wraps dlsym, and hands out wrappers in place of the driver's entries.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

static int (*real_free)(void*);
static int (*real_attributes)(unsigned, void*, void*, void*);
static int frees;

static int wrap_free(void* pointer) {
    ++frees;
    return real_free(pointer);
}

static int wrap_attributes(unsigned count, void* attributes, void* answers, void* pointer) {
    return real_attributes(count, attributes, answers, pointer);
}

static void* real_dlsym(void* library, const char* name) {
    static const char* const versions[] = {"GLIBC_2.2.5", "GLIBC_2.17"}; /* x86-64, aarch64 */
    static __typeof__(&dlsym) next;
    for (size_t i = 0; next == NULL; ++i) {
        next = (__typeof__(next))dlvsym(RTLD_NEXT, "dlsym", versions[i]);
    }
    return next(library, name);
}

void* dlsym(void* library, const char* name) {
    void* found = real_dlsym(library, name);
    if (found != NULL && strcmp(name, "cuMemFree_v2") == 0) {
        real_free = (__typeof__(real_free))found;
        return (void*)wrap_free;
    }
    if (found != NULL && strcmp(name, "cuPointerGetAttributes") == 0) {
        real_attributes = (__typeof__(real_attributes))found;
        return (void*)wrap_attributes;
    }
    return found;
}

__attribute__((destructor)) static void report(void) { printf("profiler: %d frees\n", frees); }
