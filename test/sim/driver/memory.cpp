// Memory that belongs to a context, and the frees that take memory of several origins.

#include <unistd.h>

#include "allocation.hpp"
#include "api.hpp"
#include "graph.hpp"
#include "pool.hpp"

namespace mlc::sim {
namespace {

constexpr size_t kPitchAlignment = 512;

struct QueuedFree {
    Address base;
    uint64_t id;
    std::shared_ptr<Stream> stream;
    Positions after;
};
std::vector<QueuedFree>& queued_frees() { return immortal<std::vector<QueuedFree>>(); }

Result allocate(Address& address, size_t size, Heap& heap, Origin origin) {
    if (size == 0) return kInvalidValue;
    SIM_TRY(check_no_strict_capture());
    auto piece = with_idle_pool_memory([&] { return heap.cut(size); });
    if (!piece) return kOutOfMemory;
    address = publish(std::move(piece), origin, &current().owner()).range().begin;
    return kSuccess;
}

bool is_stream_ordered(Origin origin) {
    return origin == Origin::kPool || origin == Origin::kPoolImport || origin == Origin::kGraph;
}

bool is_freed_like_plain(Origin origin) {
    return origin == Origin::kPlain || origin == Origin::kManaged || origin == Origin::kExternal;
}

bool retract_if_same(Address base, uint64_t id) {
    const Allocation* allocation = allocation_at(base);
    if (!allocation || allocation->id != id) return false;
    retract(base);
    return true;
}

// Freeing a context's memory waits for all of that context's work.
Result free_when_idle(const Allocation* allocation) {
    if (!allocation || allocation->free_is_queued) return kInvalidValue;
    SIM_TRY(check_no_strict_capture());
    const Address base = allocation->range().begin;
    const uint64_t id = allocation->id;
    wait_for_context(*allocation->context);
    return retract_if_same(base, id) ? kSuccess : kInvalidValue;
}

const Allocation* host_allocation_around(Address address) {
    const Allocation* allocation = allocation_around(address);
    return allocation && allocation->block().memory == Memory::kPinned ? allocation : nullptr;
}

}  // namespace

void settle(const Stream* only) {
    std::erase_if(queued_frees(), [&](const QueuedFree& queued) {
        if ((only && only != queued.stream.get()) || !poll(queued.after)) return false;
        retract_if_same(queued.base, queued.id);
        return true;
    });
    see_frees(only && only->is_independent() ? only : nullptr);
    shrink_pools();
}

Result memory_allocate(Address& address, size_t size) {
    return allocate(address, size, *current().owner().plain, Origin::kPlain);
}

Result memory_allocate_pitch(Address& address, size_t& pitch, size_t width, size_t height,
                             unsigned element_size) {
    if (element_size != 4 && element_size != 8 && element_size != 16) return kInvalidValue;
    const size_t padded = align_up(width, kPitchAlignment);
    size_t size = 0;
    if (__builtin_mul_overflow(padded, height, &size)) return kOutOfMemory;
    SIM_TRY(memory_allocate(address, size));
    pitch = padded;
    return kSuccess;
}

Result memory_allocate_managed(Address& address, size_t size, unsigned flags) {
    enum Attach { kGlobal = 1, kHost };
    if (flags != kGlobal && flags != kHost) return kInvalidValue;
    return allocate(address, size, *current().owner().managed, Origin::kManaged);
}

Result memory_free(Address base) {
    if (!base) return kSuccess;
    const Allocation* allocation = allocation_at(base);
    if (!allocation) return kInvalidValue;
    if (is_freed_like_plain(allocation->origin)) return free_when_idle(allocation);
    if (!is_stream_ordered(allocation->origin)) return kInvalidValue;
    retract(base);
    return kSuccess;
}

Result memory_free_async(Address base, Stream& stream) {
    if (!base) return kSuccess;
    if (stream.capturing()) return capture_free(stream, base);
    Allocation* allocation = allocation_at(base);
    if (!allocation || allocation->free_is_queued) return kInvalidValue;
    if (is_stream_ordered(allocation->origin)) {
        // Gone at once, but the memory is held until the stream gets here.
        SIM_TRY(submit(stream, [held = allocation->piece] { return true; }));
        if (allocation->origin == Origin::kPool) {
            allocation->pool->queued_frees.push_back({allocation->piece, end_of(stream)});
            size_t& unseen = allocation->pool->unseen_frees[stream.id];
            unseen = std::max(unseen, allocation->piece->range.length());
        }
        retract(base);
        return kSuccess;
    }
    if (!is_freed_like_plain(allocation->origin)) return kInvalidValue;
    allocation->free_is_queued = true;
    queued_frees().push_back({base, allocation->id, stream.shared_from_this(), end_of(stream)});
    return kSuccess;
}

Result memory_get_info(size_t* available, size_t* total) {
    set_optional(available, available_on(current().device));
    set_optional(total, capacity_of(current().device));
    return kSuccess;
}

Result host_allocate(Address& address, size_t size) {
    return host_allocate_with_flags(address, size, 0);
}

Result host_allocate_legacy(Address& address, unsigned size) {
    return host_allocate(address, size);
}

Result host_allocate_with_flags(Address& address, size_t size, unsigned flags) {
    constexpr unsigned kKnownFlags = 7;
    if (flags & ~kKnownFlags) return kInvalidValue;
    if (size == 0) {
        address = 0;
        return kSuccess;
    }
    SIM_TRY(allocate(address, size, *current().owner().pinned, Origin::kPinned));
    allocation_at(address)->host_flags = flags;
    return kSuccess;
}

Result host_free(Address base) {
    return base ? free_when_idle(allocation_at(base, Origin::kPinned)) : kSuccess;
}

Result host_register(Address base, size_t size, unsigned flags) {
    const Range range = Range::at(base, size);
    if (!base || range.empty()) return kInvalidValue;
    if (const Allocation* other = first_allocation_in(range)) {
        return other->origin == Origin::kRegistered ? kAlreadyRegistered : kInvalidValue;
    }
    const size_t page = getpagesize();
    const Range pages{align_down(range.begin, page), align_up(range.end, page)};
    auto block = std::make_shared<Block>(pages, Memory::kPinned, current().device);
    auto piece = std::make_shared<Piece>(range, std::move(block));
    publish(std::move(piece), Origin::kRegistered, &current().owner()).host_flags = flags;
    return kSuccess;
}

Result host_unregister(Address base) {
    if (!allocation_around(base)) return kNotRegistered;
    return free_when_idle(allocation_at(base, Origin::kRegistered));
}

Result host_get_device_pointer(Address& result, Address address, unsigned) {
    if (!host_allocation_around(address)) return kInvalidValue;
    result = address;
    return kSuccess;
}

Result host_get_flags(unsigned& flags, Address address) {
    const Allocation* allocation = host_allocation_around(address);
    if (!allocation) return kInvalidValue;
    flags = allocation->host_flags;
    return kSuccess;
}

// These entries serve contexts of the 32-bit API, and every context here is a 64-bit one.
Result refuse_32_bit_call() { return kInvalidContext; }
Result refuse_unsimulated() { return kNotSupported; }

}  // namespace mlc::sim
