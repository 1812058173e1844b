/* Built three ways: bound lazily, with full RELRO, and with no PLT. */
#include <dlfcn.h>
#include <stddef.h>
#include <unistd.h>

int provided(void);
int revised(void);
__attribute__((weak)) int missing(void);
__asm__(".symver revised, revised@OLD");

int call_provided(void) { return provided(); }
int call_revised(void) { return revised(); }
int call_getppid(void) { return getppid(); }
int sees_missing(void) { return missing != NULL; }

int opens_neighbour(void) {
    void* const handle = dlopen("libneighbour.so", RTLD_LAZY);
    return handle != NULL && dlclose(handle) == 0;
}
