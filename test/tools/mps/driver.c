/* The part of a driver that finds an MPS daemon and numbers the GPUs, which the simulation lacks.
 * The node has MLC_MPS_GPUS of them, or one. The first byte of a UUID is the GPU's number. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { kMost = 8, kNoDevice = 100, kMpsConnectionFailed = 805 };

static int gpus[kMost], count, is_client;

/* An ordinal counts the GPUs that are left so far. A wrong item ends the list. */
static void keep_visible(const char* list) {
    if (!list || strcmp(list, "all") == 0) return;
    int kept[kMost], length = 0;
    char* copy = strdup(list);
    for (char* item = strtok(copy, ","); item && length < kMost; item = strtok(NULL, ",")) {
        int index = 0;
        if (strncmp(item, "GPU-", 4) != 0) {
            index = (int)strtol(item, NULL, 10);
        } else {
            while (index < count && gpus[index] != strtol(item + 4, NULL, 16) >> 24) index++;
        }
        if (index >= count) break;
        kept[length++] = gpus[index];
    }
    free(copy);
    memcpy(gpus, kept, length * sizeof *kept);
    count = length;
}

int cuInit(unsigned flags) {
    (void)flags;
    const char* number = getenv("MLC_MPS_GPUS");
    count = number ? (int)strtol(number, NULL, 10) : 1;
    for (int gpu = 0; gpu < count; gpu++) gpus[gpu] = gpu;

    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s/control",
             getenv("CUDA_MPS_PIPE_DIRECTORY"));
    const int daemon = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    is_client = connect(daemon, (struct sockaddr*)&address, sizeof address) == 0;
    if (is_client) {
        char served[512] = "";
        if (read(daemon, served, sizeof served - 1) <= 0) return kMpsConnectionFailed;
        keep_visible(served);
    }
    keep_visible(getenv("CUDA_VISIBLE_DEVICES"));
    return count > 0 ? 0 : kNoDevice;
}

int cuDeviceGetCount(int* result) {
    *result = count;
    return 0;
}

int cuDeviceGetUuid(unsigned char* uuid, int device) {
    memset(uuid, 0, 16);
    uuid[0] = gpus[device];
    return 0;
}

int cuDeviceGetAttribute(int* value, int attribute, int device) {
    (void)device;
    *value = attribute == 133 && is_client;
    return 0;
}

int cuDevicePrimaryCtxRetain(void** context, int device) {
    *context = &gpus[device];
    return 0;
}
