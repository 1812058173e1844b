#include "adapter/ompi/device.hpp"

#include <atomic>
#include <cstdlib>

#include "adapter/thread_context.hpp"
#include "base/log.hpp"
#include "cuda/driver.hpp"
#include "hook/interpose/symbols.hpp"
#include "transfer/overrides.hpp"

namespace mlc::adapter::ompi {
namespace {

using cuda::driver;

// Set while MPI is being initialised, before any thread can ask.
constinit Accelerator original{};

constexpr int kUnknown = -1;
constinit std::atomic<int> last_device{kUnknown};
constinit std::atomic<void*> first_buffers_context{};
constinit std::atomic<bool> awaiting_buffer{};

// smcuda's shared segment, until there is a context to pin it in.
constinit void* unpinned = nullptr;
constinit std::size_t unpinned_size = 0;

// The driver's stream or event is never destroyed, but goes with its context. By MPI_Finalize the
// program may have reset the device, and the driver crashes on a handle that has outlived that.
struct LazyHandle : Handle {
    void* value;
    void* context;
};
constexpr Method kNoMethods = nullptr;
constexpr Class kLazyClass{.name = "memlocus_handle",
                           .constructors = &kNoMethods,
                           .destructors = &kNoMethods,
                           .size = sizeof(LazyHandle)};

// Null for a handle that Open MPI made.
LazyHandle* as_lazy(Handle* handle) {
    const bool ours = handle != nullptr && handle->object.type == &kLazyClass;
    return ours ? static_cast<LazyHandle*>(handle) : nullptr;
}

// Open MPI uses each stream, and its events, under one lock.
bool fill(LazyHandle& handle, void* context, const cuda::DriverCall<void**, unsigned>& create,
          unsigned flags) {
    if (handle.context != nullptr) return true;
    if (context == nullptr || driver()->push_context(context) != 0) return false;
    if (create(&handle.value, flags) == 0) handle.context = context;
    driver()->pop_context(&context);
    return handle.context != nullptr;
}

bool fill_stream(LazyHandle& stream) {
    if (stream.context != nullptr) return true;
    const transfer::TransportCall transports;
    void* context = current_context();
    return fill(stream, context != nullptr ? context : first_buffers_context.load(),
                driver()->create_stream, 0);
}

int record_event(int device, Handle* event, Handle* stream) {
    LazyHandle* lazy_stream = as_lazy(stream);
    if (lazy_stream != nullptr && !fill_stream(*lazy_stream)) return kError;
    if (LazyHandle* lazy = as_lazy(event)) {
        void* context = lazy_stream != nullptr ? lazy_stream->context : current_context();
        if (!fill(*lazy, context, driver()->create_event, cuda::kEventDisableTiming)) return kError;
    }
    return original.record_event(device, event, stream);
}

int query_event(int device, Handle* event) {
    const LazyHandle* lazy = as_lazy(event);
    const bool never_recorded = lazy != nullptr && lazy->context == nullptr;
    return never_recorded ? kSuccess : original.query_event(device, event);
}

int copy_async(int to_device, int from_device, void* to, const void* from, std::size_t size,
               Handle* stream, int direction) {
    LazyHandle* lazy = as_lazy(stream);
    if (lazy != nullptr && !fill_stream(*lazy)) return kError;
    return original.copy_async(to_device, from_device, to, from, size, stream, direction);
}

int host_register(int device, void* address, std::size_t size) {
    if (unpinned != nullptr || current_context() != nullptr) {
        return original.host_register(device, address, size);
    }
    unpinned = address;
    unpinned_size = size;
    awaiting_buffer = true;
    return kSuccess;
}

// This and the next may be asked on a thread without a context, where the originals fail.
int get_device(int* device) {
    const std::optional<int> known = device_in_use();
    if (!known || device == nullptr) return original.get_device(device);
    *device = *known;
    return kSuccess;
}

int can_access_peer(int* access, int device, int peer) {
    return driver()->can_access_peer(access, device, peer) == 0 ? kSuccess : kError;
}

}  // namespace

bool defer_context_use(Accelerator& table, void* component) {
    const Class* stream_class = nullptr;
    if (!hook::bind(component, "opal_accelerator_cuda_stream_t_class", stream_class) ||
        stream_class->size != sizeof(Handle)) {
        return false;
    }
    original = table;
    last_device = kUnknown;
    unpinned = nullptr;
    awaiting_buffer = true;
    table.create_stream = new_handle;
    table.create_event = new_handle;
    table.record_event = record_event;
    table.query_event = query_event;
    table.copy_async = copy_async;
    table.host_register = host_register;
    table.get_device = get_device;
    table.can_access_peer = can_access_peer;
    return true;
}

int new_handle(int /*device*/, Handle** handle) {
    auto* lazy = static_cast<LazyHandle*>(std::calloc(1, sizeof(LazyHandle)));
    if (lazy == nullptr) return kOutOfResource;
    lazy->object = {&kLazyClass, 1};
    lazy->drivers = &lazy->value;
    *handle = lazy;
    return kSuccess;
}

std::optional<int> device_in_use() {
    int device = kUnknown;
    if (current_context() != nullptr && driver()->current_device(&device) == 0) {
        last_device.store(device, std::memory_order_relaxed);
        return device;
    }
    device = last_device.load(std::memory_order_relaxed);
    return device != kUnknown ? std::optional(device) : std::nullopt;
}

void note_gpu_buffer() {
    if (!awaiting_buffer.load(std::memory_order_relaxed) || !awaiting_buffer.exchange(false))
        return;
    first_buffers_context = current_context();
    device_in_use();
    if (unpinned == nullptr) return;
    const int status = driver()->pin_host(unpinned, unpinned_size, 0);
    if (status == 0) {
        log(MLC_LOG_INFO, "pinned smcuda's shared segment");
    } else {
        log(MLC_LOG_INFO, "cannot pin smcuda's shared segment: CUDA error %d", status);
    }
}

}  // namespace mlc::adapter::ompi
