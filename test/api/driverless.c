/* A C99 user on a machine without a usable driver. With an argument, a driver arrives by that path
 * after mlc_init. Prints what memlocus makes of things. */
#include <dlfcn.h>
#include <memlocus.h>
#include <stdio.h>

static void print_state(const void* pointer) {
    mlc_info_t info = {.struct_size = sizeof info};
    mlc_state_t state = {.struct_size = sizeof state};
    const mlc_kind_t kind = mlc_kind(pointer);
    if (mlc_query(pointer, 4, &info) != MLC_OK || mlc_state_get(&state) != MLC_OK) return;
    printf("%s %s %s\n", mlc_kind_string(kind), mlc_kind_string(info.kind), state.mode);
}

static void* allocate_with(void* driver) {
    void* context = NULL;
    void* buffer = NULL;
    ((int (*)(unsigned))dlsym(driver, "cuInit"))(0);
    ((int (*)(void**, unsigned, int))dlsym(driver, "cuCtxCreate_v2"))(&context, 0, 0);
    ((int (*)(void**, size_t))dlsym(driver, "cuMemAlloc_v2"))(&buffer, 1000);
    return buffer;
}

int main(int argc, char** argv) {
    if (mlc_init() != MLC_OK) return 1;
    print_state(&argc);
    if (argc > 1) print_state(allocate_with(dlopen(argv[1], RTLD_NOW)));
    mlc_finalize();
    return 0;
}
