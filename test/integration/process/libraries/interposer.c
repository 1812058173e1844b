/* A preloaded tool that wraps functions by defining them. It says at exit which were called. */
#include <dlfcn.h>
#include <stdio.h>
#include <sys/mman.h>

#define NEXT(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

int cudaMalloc(void** pointer, size_t size);

static int allocations, reservations;

int cudaMalloc(void** pointer, size_t size) {
    ++allocations;
    return NEXT(cudaMalloc)(pointer, size);
}

/* The driver reserves address space without rights. */
static void count(int protection) {
    if (protection == PROT_NONE) __atomic_store_n(&reservations, 1, __ATOMIC_RELAXED);
}

void* mmap(void* hint, size_t length, int protection, int flags, int file, off_t offset) {
    count(protection);
    return NEXT(mmap)(hint, length, protection, flags, file, offset);
}

void* mmap64(void* hint, size_t length, int protection, int flags, int file, off64_t offset) {
    count(protection);
    return NEXT(mmap64)(hint, length, protection, flags, file, offset);
}

__attribute__((destructor)) static void report(void) {
    printf("interposer: %d cudaMalloc, %s mmap\n", allocations, reservations ? "some" : "no");
}
