#include "transfer/overrides.hpp"

#include "base/log.hpp"
#include "config/options.hpp"
#include "cuda/hooks/override.hpp"
#include "report/calls.hpp"
#include "stack/owner.hpp"
#include "stream/capture.hpp"
#include "transfer/first_waits.hpp"
#include "transfer/gpu_state.hpp"
#include "transfer/guards.hpp"
#include "transfer/streams.hpp"

namespace mlc::transfer {
namespace {

using cuda::DevicePointer, cuda::kOverride, cuda::kSuccess, cuda::Next, cuda::Result, cuda::Stream;

constinit Shared<FreeWrapper> free_wrapper;
constinit std::atomic<bool> avoids_first_waits{false};

void install_once(std::atomic<bool>& is_installed, std::span<const cuda::Override> overrides) {
    if (is_installed.load() || !stream::hooks_see_streams() || is_installed.exchange(true)) return;
    if (const auto refusal =
            install_overrides(*cuda::driver(), cuda::Stage::kTransfer, overrides)) {
        log(MLC_LOG_INFO, "transfer: %s is left alone: %s", overrides[0].name, refusal->c_str());
    }
}

[[gnu::noinline]] bool serve_copy(Address to, Address from, std::size_t size, Stream stream) {
    const WantedCopy copy{to, from, size, describe(to), describe(from)};
    if (!queue_detour(copy, stream)) return guard_copy(copy, stream);
    report::count_spared_turn();
    return true;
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

Result note_if_programs(Result result, const void* caller, const Stream* stream, unsigned flags) {
    const bool is_programs =
        !TransportCall::is_so() && stack::owner_of(address_of(caller)) != stack::Owner::kMemlocus;
    if (result == kSuccess && (flags & cuda::kStreamNonBlocking) != 0 && is_programs)
        note_new_stream(*stream);
    return result;
}

// A copy within the GPU then passes a kernel between two of its waves. The stream keeps its flags,
// and so its waits.
Result on_new_stream(Next<Stream*, unsigned> next, Stream* stream, unsigned flags) {
    if (!TransportCall::is_so() && !is_transports(next.caller()))
        return note_if_programs(next(stream, flags), next.caller(), stream, flags);
    MLC_DEBUG_LOG("transfer: a transport's new stream gets the highest priority");
    return cuda::driver()->create_priority_stream(stream, flags, cuda::kHighestPriority);
}

Result on_new_priority_stream(Next<Stream*, unsigned, int> next, Stream* stream, unsigned flags,
                              int priority) {
    if (TransportCall::is_so()) priority = cuda::kHighestPriority;
    return note_if_programs(next(stream, flags, priority), next.caller(), stream, flags);
}

Result on_stream_end(Next<Stream> next, Stream stream) {
    note_stream_end(stream);
    return next(stream);
}

bool is_ucxs(const void* caller) {
    return stack::owner_of(address_of(caller)) == stack::Owner::kUcx;
}

Result on_context_flags(Next<unsigned> next, unsigned flags) {
    return is_ucxs(next.caller()) && skips_context_flags(flags) ? kSuccess : next(flags);
}

Result on_free(Next<DevicePointer> next, DevicePointer base) {
    if (avoids_first_waits.load() && is_ucxs(next.caller()) && skips_free(base)) return kSuccess;
    const FreeWrapper wrapper = free_wrapper.load();
    if (wrapper == nullptr) return next(base);
    Result result = kSuccess;
    wrapper([&] { result = next(base); });
    return result;
}

void stand_before_frees() {
    static constexpr std::array kOverrides{kOverride<cuda::entry::cuMemFree_v2, on_free>};
    static constinit std::atomic<bool> is_installed{false};
    install_once(is_installed, kOverrides);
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
        kOverride<cuda::entry::cuStreamCreateWithPriority, on_new_priority_stream>,
        kOverride<cuda::entry::cuStreamDestroy_v2, on_stream_end>};
    static constinit std::atomic<bool> is_installed{false};
    if (options().zero_copy && cuda::driver() != nullptr) install_once(is_installed, kOverrides);
}

void avoid_first_waits_of_ucx() {
    static constexpr std::array kOverrides{kOverride<cuda::entry::cuCtxSetFlags, on_context_flags>};
    if (cuda::driver() == nullptr) return;
    install_once(avoids_first_waits, kOverrides);
    stand_before_frees();
}

bool can_guard_ipc_copies() { return stream::hooks_see_streams(); }

bool wrap_frees(FreeWrapper wrapper) {
    if (free_wrapper.load() == nullptr) free_wrapper.store(wrapper);
    stand_before_frees();
    return stream::hooks_see_streams();
}

void load_kernels_after_context_waits() {
    static constexpr std::array kOverrides{
        kOverride<cuda::entry::cuCtxSynchronize, on_context_wait>};
    static constinit std::atomic<bool> is_installed{false};
    install_once(is_installed, kOverrides);
}

}  // namespace mlc::transfer
