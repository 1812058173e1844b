#include "adapter/ompi4/gpu_buffers.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>

#include "adapter/buffer.hpp"
#include "adapter/thread_context.hpp"
#include "base/log.hpp"
#include "base/range.hpp"
#include "cuda/driver.hpp"
#include "hook/interpose/symbols.hpp"

namespace mlc::adapter::ompi4 {
namespace {

// Set while MPI is being initialised, before any thread can ask.
constinit IsGpuBuffer* original = nullptr;
constinit const bool* has_streams = nullptr;

// The kernel reads the signal set before it looks at the operation, and this one changes nothing.
bool cpu_can_read(const void* address) {
    constexpr int kNoOperation = -1;
    constexpr std::uintptr_t kSetSize = 8;
    const std::uintptr_t word = reinterpret_cast<std::uintptr_t>(address) / kSetSize * kSetSize;
    const int saved = errno;
    syscall(SYS_rt_sigprocmask, kNoOperation, word, nullptr, kSetSize);
    const bool readable = errno != EFAULT;
    errno = saved;
    return readable;
}

// Open MPI makes its streams and events when it first sees device memory, and at no other time.
void make_streams() {
    cuda::DevicePointer byte = 0;
    if (uses_gpu() || cuda::driver()->allocate_device(&byte, 1) != cuda::kSuccess) return;
    original(pointer_to(byte), nullptr);
    cuda::driver()->free_device(byte);
}

// The driver calls VMM and pool memory on a host NUMA node host memory, even if only a GPU may
// touch it. Open MPI would then copy it with the CPU.
int is_only_the_gpus(const Buffer& buffer, const void* address) {
    if (cpu_can_read(address) || !ensure_context(buffer)) return 0;
    MLC_TRACE_LOG("ompi4: %p is pinned memory that the CPU cannot read", address);
    make_streams();
    return 1;
}

// The original has the last word on GPU memory, because it also marks the convertor.
[[gnu::noinline]] int is_gpu_buffer_of_cuda(const void* address, void* convertor) {
    const Buffer buffer(address, 1);
    if (buffer.is_plain_host()) return 0;
    if (buffer.status != MLC_OK) return original(address, convertor);
    if (buffer.kind == MLC_KIND_PINNED) return is_only_the_gpus(buffer, address);

    MLC_TRACE_LOG("ompi4: %p is %s memory on GPU %d", address, mlc_kind_string(buffer.kind),
                  buffer.device);
    // The original gives a thread the buffer's context, but pool, VMM and graph memory have none.
    if (buffer.context == nullptr) static_cast<void>(ensure_context(buffer));
    buffer.report_transfer(address, 1);
    return original(address, convertor);
}

// Collectives pass null for a buffer that they do not have.
int is_gpu_buffer(const void* address, void* convertor) {
    if (address == nullptr || mlc_is_host(address, 1) != 0) return 0;
    return is_gpu_buffer_of_cuda(address, convertor);
}

}  // namespace

bool prepare_answers(void* common_cuda) {
    has_streams =
        static_cast<const bool*>(hook::find_variable(common_cuda, "mca_common_cuda_enabled"));
    return has_streams != nullptr;
}

bool uses_gpu() { return *has_streams; }

void wrap(IsGpuBuffer*& slot) {
    original = slot;
    slot = is_gpu_buffer;
}

}  // namespace mlc::adapter::ompi4
