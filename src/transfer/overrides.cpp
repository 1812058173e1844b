#include "transfer/overrides.hpp"

#include "base/clock.hpp"
#include "base/log.hpp"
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

// The GPU of `local`, if the copy between the two is one that we guard.
Gpu* guarded_gpu(Address local, Address mapped) {
    Gpu* const gpu = gpu_with_slab_at(local);
    if (gpu == nullptr && !guards_all.load()) return nullptr;
    const mlc_info_t mapping = describe(mapped);
    if (mapping.origin != MLC_ORIGIN_IPC_IMPORT) return nullptr;
    if (gpu != nullptr) return mapping.device == gpu->device ? gpu : nullptr;
    const mlc_info_t buffer = describe(local);
    if (const Exemption is_exempt = exemption.load(); is_exempt != nullptr && is_exempt(buffer))
        return nullptr;
    const bool is_on_gpu = buffer.kind == MLC_KIND_DEVICE || buffer.kind == MLC_KIND_MANAGED;
    return is_on_gpu && buffer.device == mapping.device ? gpu_for(buffer) : nullptr;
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

[[gnu::noinline]] bool copy_now(Address to, Address from, std::size_t size, Stream stream) {
    Gpu* gpu = guarded_gpu(to, from);
    const bool is_read = gpu != nullptr;
    if (!is_read) gpu = guarded_gpu(from, to);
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

Result on_copy(Next<DevicePointer, DevicePointer, std::size_t, Stream> next, DevicePointer to,
               DevicePointer from, std::size_t size, Stream stream) {
    // MPICH copies through the runtime. The program does too, but knows no slab.
    const stack::Owner owner = stack::owner_of(address_of(next.caller()));
    const bool is_transports =
        is_transport(owner) ||
        (owner == stack::Owner::kRuntime &&
         (gpu_with_slab_at(to) != nullptr || gpu_with_slab_at(from) != nullptr));
    return is_transports && copy_now(to, from, size, stream) ? kSuccess
                                                             : next(to, from, size, stream);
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

void guard_slab_copies() {
    static constexpr std::array kOverrides{kOverride<cuda::entry::cuMemcpyAsync, on_copy>,
                                           kOverride<cuda::entry::cuMemcpyDtoDAsync_v2, on_copy>};
    static constinit std::atomic<bool> is_installed{false};
    install_once(is_installed, kOverrides);
}

bool can_guard_ipc_copies() { return stream::hooks_see_streams(); }

void guard_all_ipc_copies(Exemption is_exempt) {
    exemption.store(is_exempt);
    guards_all.store(true);
    guard_slab_copies();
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
