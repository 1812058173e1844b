/* Strict C99 that needs an installed memlocus to see an allocation, and its end. */
#include <memlocus.h>
#include <stdio.h>

int cuInit(unsigned flags);
int cuDevicePrimaryCtxRetain(void** context, int device);
int cuCtxSetCurrent(void* context);
int cuMemAlloc_v2(void** buffer, size_t size);
int cuMemFree_v2(void* buffer);

int main(void) {
    void *context, *buffer;
    if (mlc_init() != MLC_OK || cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) ||
        cuCtxSetCurrent(context) || cuMemAlloc_v2(&buffer, 4096)) {
        return 1;
    }
    printf("%s %s ", mlc_kind_string(mlc_kind(&buffer)), mlc_kind_string(mlc_kind(buffer)));
    if (cuMemFree_v2(buffer)) return 1;
    puts(mlc_kind(buffer) == MLC_KIND_DEVICE ? "stale" : "freed");
    mlc_finalize();
    return 0;
}
