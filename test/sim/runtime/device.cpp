// Finding the driver, choosing a context, and errors.

#include <dlfcn.h>
#include <pthread.h>

#include <algorithm>
#include <utility>

#include "runtime.hpp"

namespace mlc::sim::runtime {

// Runtime 12's cudaDeviceProp. The members that have no name here are left zero.
struct DeviceProperties {
    char name[256];
    char uuid[16];
    char luid[16];
    size_t memory;
    char limits[64];
    int major, minor;
    char rest[664];
};

namespace {

constexpr int kMostDevices = 16;

// The real runtime resets through the entry that has no _v2.
constexpr int kOriginalResetVersion = 7000;

constinit pthread_once_t once = PTHREAD_ONCE_INIT;
using GetEntry = int (*)(const char*, void**, int, std::uint64_t, int*);
constinit GetEntry get_entry = nullptr;
constinit int driver_version = 0;

constinit std::atomic<void*> primaries[kMostDevices];  // each retained once
constinit thread_local int chosen_device = 0;
constinit thread_local cudaError_t last_error = cudaSuccess;

void load_driver() {
    void* library = dlopen("libcuda.so.1", RTLD_LAZY);
    if (!library) return;
    const auto get_version = reinterpret_cast<int (*)(int*)>(dlsym(library, "cuDriverGetVersion"));
    if (!get_version || get_version(&driver_version) != 0) return;
    get_entry = reinterpret_cast<GetEntry>(dlsym(library, "cuGetProcAddress_v2"));
}

int initialize() {
    static constinit std::atomic<bool> done{false};
    if (done) return cudaSuccess;
    SIM_RUNTIME_TRY(driver<"cuInit">(0U));
    done = true;
    return cudaSuccess;
}

// For an entry that needs no context.
template <Name kName, class... Arguments>
int ask(Arguments... arguments) {
    SIM_RUNTIME_TRY(initialize());
    return driver<kName>(arguments...);
}

int retain_primary(int device, void*& context) {
    unsigned flags = 0;
    int active = 0;
    SIM_RUNTIME_TRY(ask<"cuDevicePrimaryCtxGetState">(device, &flags, &active));
    if (device >= kMostDevices) return cudaErrorInvalidDevice;
    if (!active || !primaries[device]) {
        SIM_RUNTIME_TRY(driver<"cuDevicePrimaryCtxRetain">(&context, device));
        if (primaries[device].exchange(context)) driver<"cuDevicePrimaryCtxRelease">(device);
    }
    context = primaries[device];
    return cudaSuccess;
}

int use_primary(int device) {
    void* context = nullptr;
    SIM_RUNTIME_TRY(retain_primary(device, context));
    chosen_device = device;
    return driver<"cuCtxSetCurrent">(context);
}

// The device whose primary context the runtime should use, or -1 to use the caller's own context.
int find_primary(int& device) {
    void* context = nullptr;
    SIM_RUNTIME_TRY(initialize());
    SIM_RUNTIME_TRY(driver<"cuCtxGetCurrent">(&context));
    device = context ? -1 : chosen_device;
    for (int i = 0; context && i < kMostDevices; ++i) {
        if (primaries[i] == context) device = i;
    }
    return cudaSuccess;
}

int current_device(int& device) {
    SIM_RUNTIME_TRY(find_primary(device));
    return device < 0 ? driver<"cuCtxGetDevice">(&device) : cudaSuccess;
}

int describe(DeviceProperties& properties, int device) {
    constexpr int kComputeMajor = 75, kComputeMinor = 76;
    properties = {};
    SIM_RUNTIME_TRY(ask<"cuDeviceGetName">(properties.name, int{sizeof properties.name}, device));
    SIM_RUNTIME_TRY(ask<"cuDeviceGetUuid">(properties.uuid, device));
    SIM_RUNTIME_TRY(ask<"cuDeviceTotalMem">(&properties.memory, device));
    SIM_RUNTIME_TRY(ask<"cuDeviceGetAttribute">(&properties.major, kComputeMajor, device));
    return ask<"cuDeviceGetAttribute">(&properties.minor, kComputeMinor, device);
}

int reset() {
    int device = 0;
    void* entry = nullptr;
    SIM_RUNTIME_TRY(current_device(device));
    SIM_RUNTIME_TRY(
        get_entry("cuDevicePrimaryCtxReset", &entry, kOriginalResetVersion, 0, nullptr));
    return reinterpret_cast<int (*)(int)>(entry)(device);
}

const char* name_of(cudaError_t error) {
    switch (error) {
#define SIM_NAME(error) \
    case error: return #error;
        SIM_NAME(cudaSuccess)
        SIM_NAME(cudaErrorInvalidValue)
        SIM_NAME(cudaErrorMemoryAllocation)
        SIM_NAME(cudaErrorInitializationError)
        SIM_NAME(cudaErrorCudartUnloading)
        SIM_NAME(cudaErrorInvalidSymbol)
        SIM_NAME(cudaErrorInsufficientDriver)
        SIM_NAME(cudaErrorCallRequiresNewerDriver)
        SIM_NAME(cudaErrorNoDevice)
        SIM_NAME(cudaErrorInvalidDevice)
        SIM_NAME(cudaErrorInvalidResourceHandle)
        SIM_NAME(cudaErrorNotReady)
        SIM_NAME(cudaErrorHostMemoryAlreadyRegistered)
        SIM_NAME(cudaErrorHostMemoryNotRegistered)
        SIM_NAME(cudaErrorNotSupported)
        SIM_NAME(cudaErrorStreamCaptureUnsupported)
        SIM_NAME(cudaErrorStreamCaptureInvalidated)
        SIM_NAME(cudaErrorUnknown)
#undef SIM_NAME
    }
    return "an error of the driver";
}

}  // namespace

int find_entry(const char* name, Default stream, void*& entry) {
    // Later versions of some entries take other arguments.
    constexpr int kNewestUnderstood = 12090;
    pthread_once(&once, load_driver);
    if (!get_entry) return cudaErrorInsufficientDriver;
    SIM_RUNTIME_TRY(get_entry(name, &entry, std::min(driver_version, kNewestUnderstood),
                              static_cast<std::uint64_t>(stream), nullptr));
    return entry ? cudaSuccess : cudaErrorCallRequiresNewerDriver;
}

int enter() {
    int device = 0;
    SIM_RUNTIME_TRY(find_primary(device));
    if (device >= 0) SIM_RUNTIME_TRY(use_primary(device));
    return load_variables();
}

cudaError_t report(int result) {
    const auto error = static_cast<cudaError_t>(result);
    if (error != cudaSuccess && error != cudaErrorNotReady) last_error = error;
    return error;
}

}  // namespace mlc::sim::runtime

using namespace mlc::sim::runtime;  // NOLINT(google-build-using-namespace)

cudaError_t cudaDriverGetVersion(int* version) {
    return report(driver<"cuDriverGetVersion">(version));
}

cudaError_t cudaDeviceSynchronize() { return forward<"cuCtxSynchronize">(); }

cudaError_t cudaGetDeviceCount(int* count) { return report(ask<"cuDeviceGetCount">(count)); }

cudaError_t cudaGetDevice(int* device) {
    return report(device ? current_device(*device) : cudaErrorInvalidValue);
}

cudaError_t cudaSetDevice(int device) {
    const int failure = use_primary(device);
    return report(failure ? failure : load_variables());
}

cudaError_t cudaDeviceCanAccessPeer(int* can, int device, int peer) {
    return report(ask<"cuDeviceCanAccessPeer">(can, device, peer));
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned flags) {
    void* context = nullptr;
    const int failure = retain_primary(peer, context);
    return failure ? report(failure) : forward<"cuCtxEnablePeerAccess">(context, flags);
}

// The header leaves the next two out, with their long lists of attributes and properties.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] cudaError_t cudaDeviceGetAttribute(int* value,
                                                                             int attribute,
                                                                             int device) {
    return report(ask<"cuDeviceGetAttribute">(value, attribute, device));
}

extern "C" [[gnu::visibility("default")]] cudaError_t cudaGetDeviceProperties_v2(
    DeviceProperties* properties, int device) {
    return report(properties ? describe(*properties, device) : cudaErrorInvalidValue);
}
// NOLINTEND(readability-identifier-naming)

cudaError_t cudaDeviceReset() { return report(reset()); }

cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }

cudaError_t cudaPeekAtLastError() { return last_error; }

const char* cudaGetErrorName(cudaError_t error) { return name_of(error); }

const char* cudaGetErrorString(cudaError_t error) { return name_of(error); }
