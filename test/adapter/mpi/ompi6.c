/* Stands in for Open MPI 6.0, which no distribution has yet: its names and their visibility are
 * those of its source. With -DLIBRARY this is libopen-pal with the CUDA component built in.
 * Otherwise it is a program that asks about a host and a GPU buffer. */
#include <cuda_runtime.h>
#include <stdint.h>
#include <stdio.h>

enum { OTHER_SLOTS = 32 };
struct accelerator {
    int (*check_addr)(const void* address, int* device, uint64_t* flags);
    void* others[OTHER_SLOTS];
};
extern struct accelerator opal_accelerator;
int opal_init(int* argc, char*** argv);

#ifdef LIBRARY
const char opal_version_string[] = "6.0.0";
struct accelerator opal_accelerator;
struct component {
    char versions[84];
    char name[64];
} opal_accelerator_base_selected_component, mca_accelerator_cuda_component = {.name = "cuda"};

int opal_accelerator_cuda_delayed_init(void) { return puts("initialised") < 0; }

static int check_addr(const void* address, int* device, uint64_t* flags) {
    *device = -1;
    *flags = 0;
    return printf("Open MPI was asked about %p\n", address) < 0;
}

int opal_init(int* argc, char*** argv) {
    opal_accelerator_base_selected_component = mca_accelerator_cuda_component;
    opal_accelerator.check_addr = check_addr;
    return argc == NULL || argv == NULL;
}
#else
int main(int argc, char** argv) {
    void* buffer = NULL;
    int device = 0;
    uint64_t flags = 0;
    if (opal_init(&argc, &argv) != 0 || cudaMalloc(&buffer, 1) != 0) return 1;
    printf("host: %d\n", opal_accelerator.check_addr(&device, &device, &flags));
    printf("GPU: %d\n", opal_accelerator.check_addr(buffer, &device, &flags));
    for (int slot = 0; slot < OTHER_SLOTS; ++slot) {
        if (opal_accelerator.others[slot] != NULL) printf("slot %d was changed\n", slot + 1);
    }
    return 0;
}
#endif
