/* As much of NVML as UCX asks for: two devices, with no NVLink and no fabric. */

#include <stdint.h>

enum { kSuccess = 0, kInvalidArgument = 2, kNotSupported = 3, kDeviceCount = 2 };

struct field_value {
    unsigned field, scope;
    long long timestamp, latency;
    int type, status;
    uint64_t value;
};

int nvmlInit_v2(void) { return kSuccess; }

int nvmlShutdown(void) { return kSuccess; }

const char* nvmlErrorString(int status) { return status == kSuccess ? "success" : "not simulated"; }

int nvmlDeviceGetCount_v2(unsigned* count) {
    *count = kDeviceCount;
    return kSuccess;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, void** device) {
    static char devices[kDeviceCount];
    if (index >= kDeviceCount) return kInvalidArgument;
    *device = &devices[index];
    return kSuccess;
}

int nvmlDeviceGetFieldValues(void* device, int count, struct field_value* values) {
    for (int i = 0; i < count; ++i) values[i].status = kNotSupported;
    return device ? kSuccess : kInvalidArgument;
}

/* The state 0 says that the device is in no fabric. */
struct fabric_info {
    unsigned char cluster[16];
    int status;
    unsigned clique;
    unsigned char state;
};

struct versioned_fabric_info {
    unsigned version;
    struct fabric_info info;
};

int nvmlDeviceGetGpuFabricInfo(void* device, struct fabric_info* info) {
    *info = (struct fabric_info){.state = 0};
    return device ? kSuccess : kInvalidArgument;
}

int nvmlDeviceGetGpuFabricInfoV(void* device, struct versioned_fabric_info* versioned) {
    return nvmlDeviceGetGpuFabricInfo(device, &versioned->info);
}

#define NOT_SUPPORTED(name) \
    int name(void) { return kNotSupported; }

NOT_SUPPORTED(nvmlDeviceGetNvLinkRemotePciInfo_v2)
NOT_SUPPORTED(nvmlDeviceGetPciInfo_v3)
