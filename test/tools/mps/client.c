/* Prints whether it is a client of MPS, the first byte of each GPU's UUID, and the directory. */
#include <stdio.h>
#include <stdlib.h>

int cuInit(unsigned flags);
int cuDeviceGetCount(int* count);
int cuDeviceGetUuid(unsigned char* uuid, int device);
int cuDeviceGetAttribute(int* value, int attribute, int device);
int cuDevicePrimaryCtxRetain(void** context, int device);

enum { kMpsEnabled = 133 };

int main(void) {
    int count = 0, is_client = 0;
    void* context = NULL;
    if (cuInit(0) || cuDeviceGetCount(&count) || cuDevicePrimaryCtxRetain(&context, 0) ||
        cuDeviceGetAttribute(&is_client, kMpsEnabled, 0)) {
        return puts("broken");
    }
    printf("%s ", is_client ? "client" : "plain");
    for (int device = 0; device < count; device++) {
        unsigned char uuid[16];
        if (cuDeviceGetUuid(uuid, device)) return 1;
        printf("%d", uuid[0]);
    }
    printf(" %s\n", getenv("CUDA_MPS_PIPE_DIRECTORY"));
    return 0;
}
