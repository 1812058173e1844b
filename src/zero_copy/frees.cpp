// Each legacy handle that a transport takes is listed on this rank's board, and withdrawn after its
// allocation has been freed. Not before: if the free failed, the handle would be sent again, and
// the peer's transport would use a mapping that we had closed under it.
#include "zero_copy/frees.hpp"

#include <array>

#include "base/os.hpp"
#include "base/sorted_table.hpp"
#include "cuda/describe.hpp"
#include "cuda/hooks/override.hpp"
#include "share/service.hpp"
#include "zero_copy/importer.hpp"
#include "zero_copy/transports.hpp"

namespace mlc::zero_copy {
namespace {

using cuda::DevicePointer, cuda::kOverride, cuda::kSuccess, cuda::Next, cuda::Result, cuda::Stream;
using share::lock, share::Moment, share::Stamp, share::Urgency;

// A peer that must close may first have to wait for a kernel of its own.
constexpr share::Milliseconds kWaitWhenOutOfMemory{10'000};
constexpr share::Milliseconds kWaitForIdlePeers{1000};

struct Sent {
    Address key;
    std::size_t length;
    std::uint64_t id;
    Stamp stamp;  // of its handle
};

constinit SortedTable<Sent> sent MLC_GUARDED_BY(lock);
constinit Shared<bool> any_was_sent;

// The row may since have been replaced by that of a new allocation at the same address.
void withdraw_if_listed(const Sent& ended) MLC_EXCLUDES(lock) {
    const Lock held(lock);
    Sent* const row = sent.find(ended.key);
    if (row == nullptr || row->id != ended.id) return;
    share::withdraw(row->stamp);
    sent.erase(row);
}

std::optional<Sent> first_from(Address address) MLC_EXCLUDES(lock) {
    if (!any_was_sent.load()) return std::nullopt;
    const Lock held(lock);
    const std::span<Sent> rest = sent.from(address);
    return rest.empty() ? std::nullopt : std::optional(rest.front());
}

[[gnu::noinline]] void list_handle(Address address, Stamp stamp) {
    const os::KeepErrno keep_errno;
    const cache::Allocation whole = cuda::describe(address);
    if (!whole.exists() || share::listen(&ranks()) || share::start_service()) return;
    const Lock held(lock);
    const std::span<Sent> earlier = sent.overlapping(whole.range);
    if (!earlier.empty() && earlier.front().id == whole.id) return;
    for (const Sent& row : earlier) share::withdraw(row.stamp);
    sent.erase(earlier);
    // Unlisted, it merely stays mapped in its peers as it would have.
    if (sent.insert({whole.range.begin, whole.range.length(), whole.id, stamp}) != nullptr) {
        any_was_sent.store(true);
        (void)share::post(stamp);
    }
}

// Open MPI takes a handle for every message.
Result on_get_handle(Next<cuda::IpcHandle*, DevicePointer> next, cuda::IpcHandle* handle,
                     DevicePointer address) {
    const Result result = next(handle, address);
    if (result != kSuccess || transport_at(next.caller()) == Transport::kNone) return result;
    const Stamp stamp = share::stamp_of_object(*handle);
    {
        const Lock held(lock);
        const Sent* const row = sent.containing(address);
        if (row != nullptr && row->stamp == stamp) return result;
    }
    list_handle(address, stamp);
    return result;
}

// The program has just waited for its context, so closing what peers have freed adds no wait.
void after_context_wait() {
    if (!share::has_ended_allocations()) return;
    const os::KeepErrno keep_errno;
    share::release_ended(Moment::kAfterWait);
}

template <class... Rest>
Result on_free(Next<DevicePointer, Rest...> next, DevicePointer base, Rest... rest) {
    const std::optional<Sent> row = first_from(base);
    const Result result = next(base, rest...);
    if (result == kSuccess && row && row->key == base) withdraw_if_listed(*row);
    return result;
}

template <class... Parameters>
Result on_synchronize(Next<Parameters...> next, Parameters... arguments) {
    const Result result = next(arguments...);
    if (result == kSuccess) after_context_wait();
    return result;
}

void withdraw_all_that_have_gone() {
    for (auto row = first_from(0); row; row = first_from(row->key + 1)) {
        if (cuda::id_at(row->key) != row->id) withdraw_if_listed(*row);
    }
}

template <class Which>
Result on_context_end(Next<Which> next, Which which) {
    const Result result = next(which);
    if (result == kSuccess) withdraw_all_that_have_gone();
    return result;
}

Result on_primary_release(Next<cuda::Device> next, cuda::Device device) {
    const Result result = next(device);
    unsigned flags = 0;
    int is_active = 1;
    if (result == kSuccess && any_was_sent.load()) {
        cuda::driver()->primary_state(device, &flags, &is_active);
    }
    if (is_active == 0) withdraw_all_that_have_gone();
    return result;
}

// Programs size their buffers by this answer, so it should not count what has been freed.
Result on_get_info(Next<std::size_t*, std::size_t*> next, std::size_t* free, std::size_t* total) {
    if (!share::is_forked_child()) {
        const os::KeepErrno keep_errno;
        share::release_ended(Moment::kAny);
        share::ask_importers_to_release(Urgency::kIfIdle, kWaitForIdlePeers);
    }
    return next(free, total);
}

// Whoever imports is linked to all ranks, so this also reaches those that hold a third's memory.
[[gnu::noinline]] void release_everywhere() {
    const os::KeepErrno keep_errno;
    share::release_ended(Moment::kUrgent);
    const bool has_importers = [] {
        const Lock held(lock);
        return share::accept_importers();
    }();
    if (has_importers && !share::start_service()) {
        share::ask_importers_to_release(Urgency::kNow, kWaitWhenOutOfMemory);
    }
}

template <class... Parameters>
Result on_allocate(Next<Parameters...> next, Parameters... arguments) {
    const Result result = next(arguments...);
    if (result != cuda::kOutOfMemory || share::is_forked_child()) return result;
    release_everywhere();
    return next(arguments...);
}

using Size = std::size_t;
constexpr auto kAllocateAsync = on_allocate<DevicePointer*, Size, Stream>;
constexpr auto kAllocateFromPool = on_allocate<DevicePointer*, Size, cuda::Handle, Stream>;

constexpr std::array kOverrides{
    kOverride<"cuIpcGetMemHandle", on_get_handle>,
    kOverride<"cuMemFree_v2", on_free<>>,
    kOverride<"cuMemFreeAsync", on_free<Stream>>,
    kOverride<"cuMemFreeAsync_ptsz", on_free<Stream>>,
    kOverride<"cuCtxDestroy", on_context_end<cuda::Context>>,
    kOverride<"cuDevicePrimaryCtxRelease", on_primary_release>,
    kOverride<"cuDevicePrimaryCtxRelease_v2", on_primary_release>,
    kOverride<"cuCtxDestroy_v2", on_context_end<cuda::Context>>,
    kOverride<"cuDevicePrimaryCtxReset", on_context_end<cuda::Device>>,
    kOverride<"cuDevicePrimaryCtxReset_v2", on_context_end<cuda::Device>>,

    kOverride<"cuCtxSynchronize", on_synchronize<>>,
    kOverride<"cuCtxSynchronize_v2", on_synchronize<cuda::Context>>,
    kOverride<"cuMemGetInfo_v2", on_get_info>,

    kOverride<"cuMemAlloc_v2", on_allocate<DevicePointer*, Size>>,
    kOverride<"cuMemAllocPitch_v2", on_allocate<DevicePointer*, Size*, Size, Size, unsigned>>,
    kOverride<"cuMemCreate", on_allocate<cuda::AllocationHandle*, Size,
                                         const cuda::ChunkProperties*, cuda::WideFlags>>,
    kOverride<"cuMemAllocAsync", kAllocateAsync>,
    kOverride<"cuMemAllocAsync_ptsz", kAllocateAsync>,
    kOverride<"cuMemAllocFromPoolAsync", kAllocateFromPool>,
    kOverride<"cuMemAllocFromPoolAsync_ptsz", kAllocateFromPool>,
};

std::optional<Text> start(const cuda::Driver& cuda) {
    if (std::optional<Text> refusal = start_importer(cuda)) return refusal;
    return cuda::install_overrides(cuda, kOverrides);
}

}  // namespace

constexpr Part kFrees{"zero-copy frees", "freed memory is unmapped in the peers", start};

}  // namespace mlc::zero_copy
