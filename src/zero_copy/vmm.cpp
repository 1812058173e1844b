// The sending side. A transport is told that a whole reservation is one allocation, and gets a
// token for its handle. Neither changes as chunks come and go, so nothing that it caches goes
// stale.
//
// It asks in several calls, whose answers must all be ours or all the driver's. The first call
// decides, and the thread remembers the offer for the others:
//
//   UCX       cuMemGetAddressRange, the buffer id, the legacy-IPC attribute, cuIpcGetMemHandle
//   Open MPI  cuIpcGetMemHandle, cuMemGetAddressRange, setting SYNC_MEMOPS
#include "zero_copy/vmm.hpp"

#include <pthread.h>

#include <array>

#include "base/log.hpp"
#include "base/os.hpp"
#include "base/sorted_table.hpp"
#include "config/options.hpp"
#include "report/collector.hpp"
#include "share/exports.hpp"
#include "share/service.hpp"
#include "zero_copy/importer.hpp"
#include "zero_copy/reservations.hpp"
#include "zero_copy/transports.hpp"

namespace mlc::zero_copy {
namespace {

using cuda::DevicePointer, cuda::kOverride, cuda::kSuccess, cuda::Next, cuda::Result;
using cuda::PointerAttribute;

struct Offer {
    std::uint64_t key;  // the thread
    Address address;    // that it asked about
    share::Source source;
};

constinit SortedTable<Offer> offers MLC_GUARDED_BY(share::lock);
constinit Shared<bool> any_offer;

// The report shows the part as off from a refusal until the next token.
constinit std::atomic<bool> is_reported_off{false};

bool refuse(const Text& reason) {
    if (!is_reported_off.exchange(true)) report_off(kVmm, reason);
    return false;
}

// A peer without this part could not open a token, and UCX does not survive that.
[[gnu::noinline]] bool check_ranks() {
    if (options().zero_copy_all_ranks) return true;
    if (const share::Error error = share::start_service()) return refuse(error.to_text());
    const std::optional<unsigned> missing = share::link_to_ranks(ranks());
    return !missing || refuse(Text::format("local rank %u does not run under --zero-copy, or "
                                           "cannot be reached from this one",
                                           *missing));
}

bool all_ranks_can_open_tokens() {
    static constinit Shared<bool> shown;
    if (!shown.load() && check_ranks()) shown.store(true);
    return shown.load();
}

[[gnu::noinline]] bool try_export(const Reservation& reservation, Address address,
                                  share::Source& source) {
    const os::KeepErrno keep_errno;
    if (!all_ranks_can_open_tokens()) return false;
    const share::Error error =
        share::export_reservation(reservation.range, reservation.stamp, address, source);
    if (error) return error.status != MLC_ERR_WRONG_KIND && refuse(error.to_text());
    if (is_reported_off.load() && is_reported_off.exchange(false)) report_on(kVmm);
    return true;
}

void end_offer() {
    if (!any_offer.load()) return;
    const Lock held(share::lock);
    if (Offer* const offer = offers.find(pthread_self())) offers.erase(offer);
    any_offer.store(!offers.empty());
}

void decide(Address address) {
    end_offer();
    const std::optional<Reservation> reservation = shareable_reservation_at(address);
    Offer offer{pthread_self(), address, {}};
    if (!reservation || !try_export(*reservation, address, offer.source)) return;
    const Lock held(share::lock);
    offers.insert(offer);
    any_offer.store(!offers.empty());
}

std::optional<share::Source> offered(Address address, const void* caller) {
    if (!any_offer.load() || transport_at(caller) == Transport::kNone) return std::nullopt;
    const Lock held(share::lock);
    const Offer* const offer = offers.find(pthread_self());
    if (offer == nullptr || offer->address != address) return std::nullopt;
    return offer->source;
}

// The same library also asks for the range that a network card is to register, which must not have
// holes. It keeps that answer in its frame, and the one for IPC in a key on the heap.
bool is_in_callers_frame(const void* output) {
    constexpr std::size_t kFrames = 2048;
    return address_of(output) - address_of(__builtin_frame_address(0)) < kFrames;
}

Result on_get_range(Next<DevicePointer*, std::size_t*, DevicePointer> next, DevicePointer* base,
                    std::size_t* size, DevicePointer address) {
    const Result result = next(base, size, address);
    if (result != kSuccess || base == nullptr || size == nullptr) return result;
    if (transport_at(next.caller()) == Transport::kUcx) {
        is_in_callers_frame(base) ? end_offer() : decide(address);
    }
    if (const std::optional<share::Source> source = offered(address, next.caller())) {
        *base = source->base;
        *size = source->size;
    }
    return result;
}

void correct(PointerAttribute attribute, void* value, Address address, const void* caller) {
    if (attribute == PointerAttribute::kBufferId) {
        const std::optional<share::Source> source = offered(address, caller);
        if (source) *static_cast<cuda::UniqueId*>(value) = source->stamp;
    }
    if (attribute == PointerAttribute::kIsLegacyIpcCapable && offered(address, caller)) {
        *static_cast<bool*>(value) = true;
    }
    // Where it can, UCX shares such a chunk by itself, and aborts if a message spans two.
    if (attribute == PointerAttribute::kAllowedHandleTypes && has_added_handle_types() &&
        transport_at(caller) == Transport::kUcx) {
        *static_cast<unsigned*>(value) &= ~cuda::kHandleTypeFd;
    }
}

Result on_get_attribute(Next<void*, PointerAttribute, DevicePointer> next, void* value,
                        PointerAttribute attribute, DevicePointer address) {
    const Result result = next(value, attribute, address);
    if (result == kSuccess) correct(attribute, value, address, next.caller());
    return result;
}

Result on_get_attributes(Next<unsigned, PointerAttribute*, void**, DevicePointer> next,
                         unsigned count, PointerAttribute* attributes, void** values,
                         DevicePointer address) {
    const Result result = next(count, attributes, values, address);
    for (unsigned index = 0; result == kSuccess && index < count; ++index) {
        correct(attributes[index], values[index], address, next.caller());
    }
    return result;
}

Result on_get_handle(Next<cuda::IpcHandle*, DevicePointer> next, cuda::IpcHandle* handle,
                     DevicePointer address) {
    const Transport transport = transport_at(next.caller());
    if (transport == Transport::kOpenMpi) decide(address);
    const std::optional<share::Source> source = offered(address, next.caller());
    if (handle == nullptr || !source) return next(handle, address);
    *handle = share::encode_as_handle(*source);
    if (transport == Transport::kUcx) end_offer();
    return kSuccess;
}

// A synchronous copy into the buffer must have finished when it returns, or the peer could read too
// early. VMM memory refuses the attribute that says so, but its context has a flag for the same.
Result on_set_attribute(Next<const void*, PointerAttribute, DevicePointer> next, const void* value,
                        PointerAttribute attribute, DevicePointer address) {
    if (attribute != PointerAttribute::kSyncMemops || !offered(address, next.caller())) {
        return next(value, attribute, address);
    }
    end_offer();
    unsigned flags = 0;
    const Result result = cuda::driver()->context_flags(&flags);
    if (result != kSuccess || (flags & cuda::kContextSyncMemops) != 0) return result;
    return cuda::driver()->set_context_flags(flags | cuda::kContextSyncMemops);
}

constexpr std::array kOverrides{
    kOverride<"cuMemGetAddressRange_v2", on_get_range>,
    kOverride<"cuPointerGetAttribute", on_get_attribute>,
    kOverride<"cuPointerGetAttributes", on_get_attributes>,
    kOverride<"cuIpcGetMemHandle", on_get_handle>,
    kOverride<"cuPointerSetAttribute", on_set_attribute>,
};

// In this order: until reservations are watched, the first table changes no answer.
std::optional<Text> start(const cuda::Driver& cuda) {
    if (cuda.export_chunk.address() == nullptr) return Text::format("this driver has no VMM");
    if (std::optional<Text> refusal = start_importer(cuda)) return refusal;
    if (!ranks().own && !options().zero_copy_all_ranks) {
        return Text::format(
            "the launcher does not say which ranks share this node; if all of them run under "
            "--zero-copy, set MEMLOCUS_ZERO_COPY_ALL_RANKS=yes");
    }
    if (std::optional<Text> refusal = cuda::install_overrides(cuda, kOverrides)) return refusal;
    report::exempt_transfers([](Address address) {
        return shareable_reservation_at(address) && all_ranks_can_open_tokens();
    });
    return cuda::install_overrides(cuda, reservation_overrides());
}

}  // namespace

constexpr Part kVmm{"zero-copy vmm", "UCX and Open MPI send VMM memory by IPC", start};

}  // namespace mlc::zero_copy
