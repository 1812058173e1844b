// Prints, as a report would, the site of a call that goes through a stand-in for the CUDA runtime
// as programs link it: a wrapper from its header, inlined.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <stdio.h>

__attribute__((noinline)) static int print_site(void) {
    void* stack[3];
    const int depth = backtrace(stack, 3);
    printf("{\"frames\": [{\"object\": \"/nowhere/libmpi.so.40\", \"offset\": \"0x10\"}");
    for (int i = 1; i < depth; ++i) {
        Dl_info info;
        struct link_map* object = NULL;
        if (!dladdr1(stack[i], &info, (void**)&object, RTLD_DL_LINKMAP)) return 1;
        printf(", {\"object\": \"%s\", \"offset\": \"%#lx\", \"build_id\": \"0123abcd\"}",
               info.dli_fname, (unsigned long)stack[i] - object->l_addr);
    }
    return puts("]}") < 0;
}

__attribute__((always_inline)) static inline int cudaMalloc(void);

__attribute__((always_inline)) static inline int make_halo(void) {
    return cudaMalloc();  // the site
}

int main(void) { return make_halo() != 0; }

#line 1 "/toolkit/include/cuda_runtime.h"
static inline int cudaMalloc(void) { return print_site() + 2 == 3; }
