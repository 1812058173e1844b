#include "adapter/ompi/check_addr.hpp"

#include "adapter/buffer.hpp"
#include "adapter/ompi/device.hpp"
#include "adapter/thread_context.hpp"
#include "base/log.hpp"
#include "cuda/driver.hpp"
#include "hook/interpose/symbols.hpp"

namespace mlc::adapter::ompi {
namespace {

constexpr int kHost = 0;
constexpr int kGpu = 1;
constexpr int kNoDevice = -1;
constexpr std::uint64_t kManagedFlag = 1;

// Set while MPI is being initialised, before any thread can ask.
struct Functions {
    CheckAddr* original;
    int (*finish_initialising)();
};
constinit Functions call{};

int host(int* device, std::uint64_t* flags) {
    *device = kNoDevice;
    *flags = 0;
    return kHost;
}

// Answering for GPU memory is not only faster. Given graph memory or a __managed__ variable, which
// have no context, the original pushes none and then pops the application's.
[[gnu::noinline]] int check_cuda_addr(const void* address, int* device, std::uint64_t* flags) {
    const Buffer buffer(address, 1);
    if (buffer.is_plain_host()) return host(device, flags);
    // Pinned VMM and pool memory counts as the device's if one may access it: the original knows.
    if (buffer.status != MLC_OK || buffer.kind == MLC_KIND_PINNED || buffer.device < 0 ||
        !ensure_context(buffer)) {
        MLC_TRACE_LOG("ompi: check_addr(%p) is left to Open MPI (%s memory: %s)", address,
                      mlc_kind_string(buffer.status == MLC_OK ? buffer.kind : MLC_KIND_UNKNOWN),
                      mlc_status_string(buffer.status));
        const int answer = call.original(address, device, flags);
        if (answer == kGpu) note_gpu_buffer();
        return answer;
    }
    MLC_TRACE_LOG("ompi: check_addr(%p) is %s memory on GPU %d", address,
                  mlc_kind_string(buffer.kind), buffer.device);
    call.finish_initialising();
    note_gpu_buffer();
    buffer.report_transfer(address, 1);
    *device = buffer.device;
    *flags = buffer.kind == MLC_KIND_MANAGED ? kManagedFlag : 0;
    return kGpu;
}

int check_addr(const void* address, int* device, std::uint64_t* flags) {
    if (address == nullptr || flags == nullptr) return call.original(address, device, flags);
    return mlc_is_host(address, 1) != 0 ? host(device, flags)
                                        : check_cuda_addr(address, device, flags);
}

}  // namespace

bool wrap(CheckAddr*& slot, void* component) {
    Functions found{.original = slot};
    if (!hook::bind(component, "opal_accelerator_cuda_delayed_init", found.finish_initialising) ||
        cuda::notice_driver() == nullptr) {
        return false;
    }
    call = found;
    slot = check_addr;
    return true;
}

bool is_wrapped(CheckAddr* function) { return function == check_addr; }

}  // namespace mlc::adapter::ompi
