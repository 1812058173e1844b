#include "track/worker.hpp"

namespace mlc::soak {
namespace {

using tools::as_address;
using tools::as_pointer;

mlc_status_t query(DevicePointer address, std::size_t length, mlc_info_t& info) {
    info = {.struct_size = sizeof info};
    return mlc_query(as_pointer(address), length, &info);
}

// The id in the upper half, and a hash of the rest in the lower.
std::uint64_t fingerprint(std::uint64_t id, DevicePointer base, std::size_t length,
                          mlc_kind_t kind) {
    constexpr std::uint64_t kOdd = 0x9e3779b97f4a7c15;
    return id << 32 | ((base * kOdd + length) * kOdd + kind) * kOdd >> 32;
}

DevicePointer middle_of(const Buffer& buffer) { return buffer.base + buffer.length / 2; }

void register_region(Slot& slot) {
    const Buffer& buffer = slot.buffer;
    const std::size_t length = buffer.length - buffer.length / 2;
    expect(mlc_register(as_pointer(middle_of(buffer)), length, nullptr, &slot.region) == MLC_OK,
           "a region over a live buffer", buffer.base);
}

void deregister_region(Slot& slot, bool expired) {
    mlc_region_info_t info{.struct_size = sizeof info};
    expect(mlc_region_get(slot.region, &info) == MLC_OK && info.kind == slot.buffer.kind &&
               (info.expired != 0) == expired,
           "a region of its buffer's kind, that expires with it", slot.buffer.base);
    expect(mlc_deregister(slot.region) == MLC_OK, "an end to a region", slot.buffer.base);
    slot.region = {};
}

}  // namespace

Worker::Worker(World& world, std::size_t index)
    : world_(world),
      own_(std::span(world.slots).subspan(index * kSlotsPerWorker, kSlotsPerWorker)),
      dice_(index),
      supplier_(world.cuda) {}

void Worker::operate() {
    const auto percentile = below(100);
    if (percentile < 30) return look_up_live(own_slot());
    if (percentile < 70) return look_up_live(any_slot());
    if (percentile < 85) return look_up_racing(any_slot().last_address.load());
    if (percentile == 85 && below(4) == 0) return do_something_rare();
    if (percentile < 89) return look_up_stack();
    if (percentile < 90) return turn_witness();

    Slot& slot = own_slot();
    const std::unique_lock lock(slot.mutex, std::try_to_lock);
    if (!lock) return look_up_stack();
    if (slot.buffer.base == 0) return fill(slot);
    if (percentile < 98) return empty(slot);
    slot.region.value == 0 ? register_region(slot) : deregister_region(slot, false);
}

void Worker::clean_up() {
    if (witness_.listening()) witness_.unsubscribe();
    for (Slot& slot : own_) {
        const std::lock_guard lock(slot.mutex);
        if (slot.buffer.base != 0) empty(slot);
    }
}

void Worker::look_up_live(Slot& slot) {
    const std::shared_lock lock(slot.mutex, std::try_to_lock);
    if (!lock || slot.buffer.base == 0) return look_up_racing(slot.last_address.load());
    const Buffer& buffer = slot.buffer;
    const std::size_t offset =
        below(4) == 0 ? below(2) * (buffer.length - 1) : below(buffer.length);
    const DevicePointer address = buffer.base + offset;
    expect(mlc_kind(as_pointer(address)) == buffer.kind, "the kind of a live buffer", address);

    mlc_info_t info;
    const mlc_status_t status = query(address, 1 + below(buffer.length - offset), info);
    expect(status == MLC_OK && info.kind == buffer.kind, "a query of a live buffer", address);
    expect(info.id == buffer.id, "the id of a live buffer", address);
    expect(buffer.way == Way::kHost ||
               (as_address(info.base) == buffer.base && info.length == buffer.length),
           "the bounds of a live buffer", address);
    expect(info.region.value == (address >= middle_of(buffer) ? slot.region.value : 0),
           "the region of a live buffer", address);
    if (below(64) == 0) {
        expect(supplier_.id_by_driver(address) == info.id, "the driver's own id", address);
    }
}

// Anything may be there by now, but the answer must be all of one allocation. One without
// MLC_CAP_CACHEABLE comes from several calls of the driver's, between which the buffer may go.
void Worker::look_up_racing(DevicePointer address) const {
    // The driver may crash on it, unless memlocus sees the free and keeps the two apart.
    if (!world_.sees_every_call) return look_up_stack();
    expect(mlc_kind(as_pointer(address)) != MLC_KIND_UNKNOWN, "some kind", address);
    mlc_info_t info;
    expect(query(address, 1, info) == MLC_OK, "some answer", address);
    if ((info.capabilities & MLC_CAP_CACHEABLE) == 0) return;
    const std::uint64_t heard = fingerprint(info.id, as_address(info.base), info.length, info.kind);
    const std::uint64_t known = world_.fingerprints[info.id % world_.fingerprints.size()].load();
    expect(address - as_address(info.base) < info.length &&
               (heard >> 32 != known >> 32 || heard == known),
           "a record that is not torn", address);
}

std::uint64_t Worker::id_at_stale(DevicePointer address) const {
    mlc_info_t info;
    query(address, 1, info);
    return info.id;
}

void Worker::look_up_stack() const {
    const char local = 0;
    expect(mlc_kind(&local) == MLC_KIND_HOST, "host for the stack", as_address(&local));
}

void Worker::fill(Slot& slot) {
    constexpr Way kSlowWays[] = {Way::kPinned, Way::kRegistered, Way::kMapped, Way::kHost};
    constexpr std::size_t kUnmappedWhenFreed = std::size_t{64} << 20;
    Way way = below(8) == 0 ? kSlowWays[below(4)] : below(3) == 0 ? Way::kPlain : Way::kAsync;
    // Memory that is pinned behind our back may read as host.
    if (way == Way::kRegistered && !world_.sees_every_call) way = Way::kHost;
    const bool large = way == Way::kPlain && below(256) == 0;

    const Buffer buffer =
        supplier_.allocate(way, large ? kUnmappedWhenFreed : 2 + below(64 << below(11)));
    expect((buffer.id == 0) == (way == Way::kHost), "an id from the driver", buffer.base);
    world_.fingerprints[buffer.id % world_.fingerprints.size()] =
        fingerprint(buffer.id, buffer.base, buffer.length, buffer.kind);
    slot.buffer = buffer;
    slot.last_address = middle_of(buffer);
}

void Worker::empty(Slot& slot) {
    const Buffer& buffer = slot.buffer;
    const bool may_expire = world_.sees_every_call && buffer.way != Way::kHost;
    if (slot.region.value != 0 && !may_expire) deregister_region(slot, false);
    supplier_.release(buffer);
    if (slot.region.value != 0) deregister_region(slot, true);

    if (world_.sees_every_call && buffer.id != 0 && below(4) == 0) {
        expect(id_at_stale(buffer.base) != buffer.id, "no trace of a freed buffer", buffer.base);
    }
    if (below(4096) == 0) world_.cuda.cuCtxSynchronize();  // lets the driver trim its pool
    slot.buffer = {};
}

// Most of the time nobody listens, whatever the number of threads: that is when stream-ordered
// allocations go without a record.
void Worker::turn_witness() {
    constexpr std::uint32_t kEnds = MLC_EVENT_FREE | MLC_EVENT_REGION_END;
    constexpr std::uint32_t kAll = kEnds | MLC_EVENT_ALLOC | MLC_EVENT_REGION_BEGIN |
                                   MLC_EVENT_TERRITORY_GAIN | MLC_EVENT_TERRITORY_LOSS;
    if (witness_.listening()) {
        if (below(4) == 0) witness_.unsubscribe();
    } else if (below(world_.slots.size() / 4) == 0) {
        witness_.subscribe(world_.sees_every_call && below(4) != 0 ? kAll : kEnds);
    }
}

}  // namespace mlc::soak
