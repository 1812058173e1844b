#include "transfer/overrides.hpp"

#include "base/clock.hpp"
#include "base/log.hpp"
#include "config/options.hpp"
#include "cuda/hooks/override.hpp"
#include "stack/owner.hpp"
#include "stream/capture.hpp"
#include "transfer/gpu_state.hpp"
#include "transfer/landing.hpp"

namespace mlc::transfer {
namespace {

using cuda::DevicePointer, cuda::kOverride, cuda::kSuccess, cuda::Next, cuda::Result, cuda::Stream;
using stream::calls;

constinit Shared<bool> guards_all;
constinit Shared<Exemption> exemption;
constinit Shared<FreeWrapper> free_wrapper;

void install_once(std::atomic<bool>& is_installed, std::span<const cuda::Override> overrides) {
    if (is_installed.load() || !stream::hooks_see_streams() || is_installed.exchange(true)) return;
    if (const auto refusal =
            install_overrides(*cuda::driver(), cuda::Stage::kTransfer, overrides)) {
        log(MLC_LOG_INFO, "transfer: %s is left alone: %s", overrides[0].name, refusal->c_str());
    }
}

Gpu* gpu_with_slab_at(Address address) {
    Gpu* gpu = first_gpu();
    while (gpu != nullptr && !(gpu->device_arena.holds(address) && gpu->is_alive())) {
        gpu = gpu->next.load();
    }
    return gpu;
}

// The buffer's GPU, if the copy between the two is one that we guard.
Gpu* guarded_gpu(const mlc_info_t& buffer, const mlc_info_t& mapping) {
    if (mapping.origin != MLC_ORIGIN_IPC_IMPORT || mapping.device != buffer.device) return nullptr;
    if (Gpu* const gpu = gpu_with_slab_at(address_of(buffer.base))) return gpu;
    const Exemption is_exempt = exemption.load();
    const bool is_on_gpu = buffer.kind == MLC_KIND_DEVICE || buffer.kind == MLC_KIND_MANAGED;
    if (!guards_all.load() || !is_on_gpu || (is_exempt != nullptr && is_exempt(buffer)))
        return nullptr;
    // Anything longer is UCX's own pool of fragments, whose copies need room on stock too.
    return mapping.length <= kFullSlab ? gpu_for(buffer) : nullptr;
}

// Whether a copy that is done now keeps its place in the stream.
bool is_next_in(Gpu& gpu, Stream stream) {
    constexpr std::int64_t kPatience =
        50'000'000;  // the event behind the last copy may need a turn
    const InContext scope(gpu);
    unsigned flags = 0;
    if (!scope || stream::is_default(stream) || stream::is_capturing(stream) ||
        calls().stream_flags(stream, &flags) != kSuccess) {
        return false;
    }
    if ((flags & cuda::kStreamNonBlocking) == 0 && is_default_stream_busy(gpu)) return false;
    Result state = calls().query_stream(stream);
    for (const std::int64_t end = nanoseconds_now() + kPatience;
         state == cuda::kNotReady && nanoseconds_now() < end;) {
        state = calls().query_stream(stream);
    }
    return state == kSuccess;
}

bool copy_now(const WantedCopy& copy, Stream stream) {
    const auto& [to, from, size, target, source] = copy;
    Gpu* gpu = guarded_gpu(target, source);
    const bool is_read = gpu != nullptr;
    if (!is_read) gpu = guarded_gpu(source, target);
    if (gpu == nullptr || !is_next_in(*gpu, stream)) return false;
    const layout::Layout run = layout::Layout::run(size);
    Landing* const landing = is_read ? Landing::at(Range::at(to, size)) : nullptr;
    Piece piece = landing != nullptr ? landing->piece()
                                     : Piece{is_read ? to : from, &run, size, 0, Place::kDevice};
    piece.packed = is_read ? from : to;
    if (!copy_and_wait(*gpu, is_read ? Direction::kUnpack : Direction::kPack, {&piece, 1}))
        return false;
    if (landing != nullptr) landing->note_landed();
    return true;
}

[[gnu::noinline]] bool serve_copy(Address to, Address from, std::size_t size, Stream stream) {
    const WantedCopy copy{to, from, size, describe(to), describe(from)};
    return queue_detour(copy, stream) || copy_now(copy, stream);
}

// The runtime's calls are the program's too, but that knows no slab.
bool is_transports(const void* caller, Address to = 0, Address from = 0) {
    const stack::Owner owner = stack::owner_of(address_of(caller));
    return is_transport(owner) || (owner == stack::Owner::kRuntime &&
                                   (TransportCall::is_so() || gpu_with_slab_at(to) != nullptr ||
                                    gpu_with_slab_at(from) != nullptr));
}

Result on_copy(Next<DevicePointer, DevicePointer, std::size_t, Stream> next, DevicePointer to,
               DevicePointer from, std::size_t size, Stream stream) {
    const bool is_served = mlc_is_host(pointer_to(to), 1) == 0 &&
                           is_transports(next.caller(), to, from) &&
                           serve_copy(to, from, size, stream);
    return is_served ? kSuccess : next(to, from, size, stream);
}

// A copy within the GPU then passes a kernel between two of its waves. The stream keeps its flags,
// and so its waits.
Result on_new_stream(Next<Stream*, unsigned> next, Stream* stream, unsigned flags) {
    if (!TransportCall::is_so() && !is_transports(next.caller())) return next(stream, flags);
    MLC_DEBUG_LOG("transfer: a transport's new stream gets the highest priority");
    return cuda::driver()->create_priority_stream(stream, flags, cuda::kHighestPriority);
}

Result on_new_priority_stream(Next<Stream*, unsigned, int> next, Stream* stream, unsigned flags,
                              int priority) {
    return next(stream, flags, TransportCall::is_so() ? cuda::kHighestPriority : priority);
}

Result on_free(Next<DevicePointer> next, DevicePointer base) {
    Result result = kSuccess;
    free_wrapper.load()([&] { result = next(base); });
    return result;
}

Result on_context_wait(Next<> next) {
    const Result result = next();
    for (Gpu* gpu = first_gpu(); result == kSuccess && gpu != nullptr; gpu = gpu->next.load()) {
        if (!gpu->is_loaded.load() && gpu->is_current()) gpu->load_kernels_now();
    }
    return result;
}

}  // namespace

void serve_transports() {
    static constexpr std::array kOverrides{
        kOverride<cuda::entry::cuMemcpyAsync, on_copy>,
        kOverride<cuda::entry::cuMemcpyDtoDAsync_v2, on_copy>,
        kOverride<cuda::entry::cuStreamCreate, on_new_stream>,
        kOverride<cuda::entry::cuStreamCreateWithPriority, on_new_priority_stream>};
    static constinit std::atomic<bool> is_installed{false};
    if (options().zero_copy && cuda::driver() != nullptr) install_once(is_installed, kOverrides);
}

bool can_guard_ipc_copies() { return stream::hooks_see_streams(); }

void guard_all_ipc_copies(Exemption is_exempt) {
    exemption.store(is_exempt);
    guards_all.store(true);
    serve_transports();
}

bool wrap_frees(FreeWrapper wrapper) {
    static constexpr std::array kOverrides{kOverride<cuda::entry::cuMemFree_v2, on_free>};
    static constinit std::atomic<bool> is_installed{false};
    if (!is_installed.load()) free_wrapper.store(wrapper);
    install_once(is_installed, kOverrides);
    return stream::hooks_see_streams();
}

void load_kernels_after_context_waits() {
    static constexpr std::array kOverrides{
        kOverride<cuda::entry::cuCtxSynchronize, on_context_wait>};
    static constinit std::atomic<bool> is_installed{false};
    install_once(is_installed, kOverrides);
}

}  // namespace mlc::transfer
