#include "report/copies.hpp"

#include <array>

#include "base/os.hpp"
#include "cuda/hooks/override.hpp"
#include "report/allocations.hpp"
#include "report/calls.hpp"
#include "report/collector.hpp"
#include "report/timeline.hpp"
#include "report/transfers.hpp"
#include "stack/owner.hpp"
#include "track/lookup.hpp"
#include "track/mode.hpp"

namespace mlc::report {
namespace {

using cuda::DevicePointer, cuda::IpcHandle, cuda::kOverride, cuda::Next, cuda::Result;

using stack::Owner;

enum class Place { kHost, kProgram, kTransport, kPeer };

Place place_of(const cache::Allocation& allocation, bool is_transports) {
    if (allocation.kind != MLC_KIND_DEVICE && allocation.kind != MLC_KIND_MANAGED)
        return Place::kHost;
    if (is_import(allocation)) return Place::kPeer;
    return is_transports ? Place::kTransport : Place::kProgram;
}

Place place_at(Address address) {
    {
        const Lock lock(state_lock);
        if (const SitedBuffer* buffer = find_sited_buffer(address)) {
            return place_of(buffer->allocation, buffer->is_transports);
        }
    }
    return place_of(track::look_up(address), false);  // no event told of it
}

Path path_to(Place other) {
    if (other == Place::kPeer) return Path::kIpc;
    return other == Place::kTransport ? Path::kBounce : Path::kHost;
}

// MPICH goes through the CUDA runtime, as the program does.
Owner asker(const void* caller) {
    const Owner owner = stack::owner_of(address_of(caller));
    const bool may_be_runtime = owner == Owner::kRuntime || owner == Owner::kProgram;  // if static
    return may_be_runtime && TimedCall::is_open() ? Owner::kMpi : owner;
}

// A message counts where it leaves or enters the program's buffer. So the hops between a
// transport's own buffers are left out, and so is a copy within the program's.
[[gnu::noinline]] void note_copy(const void* caller, Address to, Address from, std::size_t size) {
    constexpr std::size_t kLeastFragment = 4096;
    const os::KeepErrno keep_errno;
    const Owner owner = asker(caller);
    if (!is_transport(owner)) return;
    const Place source = place_at(from);
    const Place target = place_at(to);
    if (size >= kLeastFragment && (source == Place::kHost) != (target == Place::kHost))
        count_staged(size, owner == Owner::kUcx);
    const bool is_outgoing = source == Place::kProgram;
    if (is_outgoing == (target == Place::kProgram)) return;

    const Copy copy{path_to(is_outgoing ? target : source),
                    Range::at(is_outgoing ? from : to, size), is_outgoing};
    count_copy(copy, region_name_at(copy.range));
    add_to_timeline(copy);
}

Address address_in(DevicePointer pointer) { return pointer; }
Address address_in(const void* pointer) { return address_of(pointer); }

template <class To, class From, class... Rest>
Result on_copy(Next<To, From, std::size_t, Rest...> next, To to, From from, std::size_t size,
               Rest... rest) {
    const Result result = next(to, from, size, rest...);
    if (result == cuda::kSuccess && size != 0) {
        note_copy(next.caller(), address_in(to), address_in(from), size);
    }
    return result;
}

Result on_export(Next<IpcHandle*, DevicePointer> next, IpcHandle* handle, DevicePointer address) {
    const Result result = next(handle, address);
    const os::KeepErrno keep_errno;
    if (result == cuda::kSuccess && is_transport(asker(next.caller()))) count_export(address);
    return result;
}

// smcuda pins its whole segment, and the driver refuses one whose file is on a disk.
Result on_pin(Next<void*, std::size_t, unsigned> next, void* base, std::size_t size,
              unsigned flags) {
    constexpr std::size_t kLeastSegment = 1 << 20;
    const Result result = next(base, size, flags);
    const os::KeepErrno keep_errno;
    if (result == cuda::kInvalidValue && size >= kLeastSegment &&
        stack::owner_of(address_of(next.caller())) == Owner::kMpi)
        note_failure_to_pin();
    return result;
}

constexpr std::array kOverrides{
    kOverride<cuda::entry::cuMemcpy, on_copy>,
    kOverride<cuda::entry::cuMemcpyDtoD_v2, on_copy>,
    kOverride<cuda::entry::cuMemcpyDtoH_v2, on_copy>,
    kOverride<cuda::entry::cuMemcpyHtoD_v2, on_copy>,
    kOverride<cuda::entry::cuMemcpyAsync, on_copy>,
    kOverride<cuda::entry::cuMemcpyDtoDAsync_v2, on_copy>,
    kOverride<cuda::entry::cuMemcpyDtoHAsync_v2, on_copy>,
    kOverride<cuda::entry::cuMemcpyHtoDAsync_v2, on_copy>,
    kOverride<cuda::entry::cuIpcGetMemHandle, on_export>,
    kOverride<cuda::entry::cuMemHostRegister_v2, on_pin>,
};

}  // namespace

std::optional<Text> watch_copies() {
    if (cuda::driver() == nullptr) return Text::format("there is no CUDA driver");
    if (!track::mode().frees_complete())
        return Text::format("the driver's entries are not patched");
    return cuda::install_overrides(*cuda::driver(), cuda::Stage::kReport, kOverrides);
}

}  // namespace mlc::report
