// Stream-ordered pools.

#include "pool.hpp"

#include "api.hpp"
#include "graph.hpp"

namespace mlc::sim {
namespace {

enum Attribute {
    kFirstReusePolicy = 1,
    kReleaseThreshold = 4,
    kReserved,
    kReservedHigh,
    kUsed,
    kUsedHigh,
};

constinit Handle default_pools[kDeviceCount];
constinit Handle chosen_pools[kDeviceCount];

bool is_reuse_policy(int attribute) {
    return attribute >= kFirstReusePolicy && attribute < kReleaseThreshold;
}

Device device_of(const PoolProperties& properties) {
    return properties.location.type == Location::kDevice ? properties.location.id : 0;
}

Memory memory_of(const PoolProperties& properties) {
    if (properties.type == AllocationType::kManaged) return Memory::kManaged;
    return properties.location.type == Location::kDevice ? Memory::kDevice : Memory::kPinned;
}

// The pieces of the queued frees that the stream is ordered after; or of all, without a stream.
Pieces freed_before(Pool& pool, Stream* stream) {
    std::erase_if(pool.queued_frees, [](auto& queued) { return queued.piece.expired(); });
    Pieces pieces;
    for (const Pool::QueuedFree& queued : pool.queued_frees) {
        if (!stream || is_ordered_after(*stream, queued.after))
            pieces.push_back(queued.piece.lock());
    }
    return pieces;
}

size_t bytes_in(const Pieces& pieces) {
    size_t bytes = 0;
    for (const auto& piece : pieces) bytes += piece->range.length();
    return bytes;
}

size_t used_in(Pool& pool) {
    return pool.heap ? pool.heap->used() - bytes_in(freed_before(pool, nullptr)) : 0;
}

std::shared_ptr<Piece> cut_for(Pool& pool, size_t size, Stream& stream) {
    const Pieces freed = freed_before(pool, &stream);
    const size_t limit = align_up(pool.properties.max_size, Heap::kPooled.block_size);
    if (limit && size > limit - std::min(limit, pool.heap->used() - bytes_in(freed)))
        return nullptr;
    for (const auto& piece : freed) {
        if (piece->range.length() != size || !pool.heap->holds(*piece->block)) continue;
        std::erase_if(pool.queued_frees,
                      [&](auto& queued) { return queued.piece.lock() == piece; });
        return piece;
    }
    return with_idle_pool_memory([&] { return pool.heap->cut(size, freed); });
}

// Only a pool that cannot grow makes the stream wait for other streams' frees.
std::shared_ptr<Piece> cut_after_queued_frees(Pool& pool, size_t size, Stream& stream) {
    const size_t limit = align_up(pool.properties.max_size, Heap::kPooled.block_size);
    const size_t most =
        limit ? limit : pool.heap->reserved() + available_on(device_of(pool.properties));
    if (size > most - std::min(most, used_in(pool))) return nullptr;
    for (const Pool::QueuedFree& queued : std::vector(pool.queued_frees)) {
        if (submit_wait(stream, queued.after) != kSuccess) return nullptr;
        if (auto piece = cut_for(pool, size, stream)) return piece;
    }
    return nullptr;
}

}  // namespace

Result check_placement(Location location, unsigned handle_types, unsigned short usage) {
    const int since[] = {0, 0, 13000, 12020};  // by type
    if (location.type <= Location::kNone || location.type > Location::kHostNuma ||
        version() < since[location.type]) {
        return kInvalidValue;
    }
    if (location.type == Location::kDevice && !is_device(location.id)) return kInvalidDevice;
    if (usage & ~(version() >= kDecompressVersion ? kUsageDecompress : 0)) return kInvalidValue;
    // Fabric handles need a daemon and a channel that an ordinary machine lacks.
    if (handle_types & kHandleTypeFabric) return version() >= 12030 ? kNotPermitted : kInvalidValue;
    return handle_types & ~kHandleTypeFd ? kInvalidValue : kSuccess;
}

std::shared_ptr<Pool> make_pool(const PoolProperties& properties) {
    auto pool = std::make_shared<Pool>();
    pool->properties = properties;
    pool->space = std::make_shared<Space>(kPoolArenaSize);
    const AccessDescription own{properties.location, kAccessReadWrite};
    pool->access.set(&own, 1);
    return pool->space->prime() ? pool : nullptr;
}

void see_frees(const Stream* only) {
    table<Pool>().for_each([&](Pool& pool) {
        std::erase_if(pool.unseen_frees,
                      [&](auto& free) { return !only || free.first == only->id; });
    });
}

void shrink_pools() {
    table<Pool>().for_each([](Pool& pool) {
        if (!pool.heap) return;
        pool.heap->trim_to(pool.release_threshold);
        if (pool.destroyed && pool.heap->used() == 0) destroy(pool);
    });
}

Result pool_create(Handle& handle, const PoolProperties& properties) {
    const bool managed = properties.type == AllocationType::kManaged && version() >= 13000;
    if (properties.type != AllocationType::kPinned && !managed) return kInvalidValue;
    SIM_TRY(check_placement(properties.location, properties.handle_types, properties.usage));
    auto pool = make_pool(properties);
    if (!pool) return kOutOfMemory;
    pool->heap = std::make_shared<Heap>(pool->space, memory_of(properties), device_of(properties),
                                        Heap::kPooled);
    handle = table<Pool>().add(std::move(pool));
    return kSuccess;
}

Result pool_destroy(Pool& pool) {
    const auto in_pool = [&](auto& entry) { return entry.second.pool.get() == &pool; };
    if (pool.is_default || (!pool.heap && std::ranges::any_of(allocations(), in_pool))) {
        return kInvalidValue;
    }
    std::ranges::replace(chosen_pools, pool.handle, Handle{});
    pool.destroyed = true;
    return pool.heap && pool.heap->used() ? kSuccess : destroy(pool);
}

Result pool_get_default(Handle& handle, Ordinal device) {
    if (!default_pools[device]) {
        PoolProperties properties{};
        properties.type = AllocationType::kPinned;
        properties.location = {Location::kDevice, device};
        SIM_TRY(pool_create(default_pools[device], properties));
        table<Pool>().find(default_pools[device])->is_default = true;
    }
    handle = default_pools[device];
    return kSuccess;
}

Result pool_get_chosen(Handle& handle, Ordinal device) {
    handle = chosen_pools[device];
    return handle ? kSuccess : pool_get_default(handle, device);
}

Result pool_choose(Ordinal device, Pool& pool) {
    if (!pool.heap || device_of(pool.properties) != device) return kInvalidValue;
    chosen_pools[device] = pool.handle;
    return kSuccess;
}

Result pool_allocate(Address& address, size_t size, Pool& pool, Stream& stream) {
    if (!pool.heap) return kInvalidValue;
    if (size == 0) {
        address = 0;
        return kSuccess;
    }
    if (stream.capturing()) return capture_allocation(stream, size, address);
    SIM_TRY(check_no_implicit_capture(stream));
    SIM_TRY(check_no_strict_capture());
    auto piece = cut_for(pool, size, stream);
    if (!piece) piece = cut_after_queued_frees(pool, size, stream);
    if (!piece) return kOutOfMemory;
    address = piece->range.begin;
    publish(std::move(piece), Origin::kPool).pool = table<Pool>().find(pool.handle);
    pool.reserved_high = std::max(pool.reserved_high, pool.heap->reserved());
    pool.used_high = std::max(pool.used_high, used_in(pool));
    return kSuccess;
}

Result memory_allocate_async(Address& address, size_t size, Stream& stream) {
    Handle pool = nullptr;
    SIM_TRY(pool_get_chosen(pool, {stream.context->device}));
    return pool_allocate(address, size, *table<Pool>().find(pool), stream);
}

Result pool_trim(Pool& pool, size_t bytes) {
    for (const auto& [stream, length] : pool.unseen_frees) {
        bytes = std::max(bytes, align_up(length, Heap::kPooled.block_size));
    }
    if (pool.heap) pool.heap->trim_to(bytes);
    return kSuccess;
}

Result pool_get_attribute(Pool& pool, int attribute, void* value) {
    if (!value) return kInvalidValue;
    if (is_reuse_policy(attribute)) {
        *static_cast<int*>(value) = pool.reuse_policies[attribute - kFirstReusePolicy];
        return kSuccess;
    }
    uint64_t& bytes = *static_cast<uint64_t*>(value);
    switch (attribute) {
        case kReleaseThreshold: bytes = pool.release_threshold; break;
        case kReserved: bytes = pool.heap ? pool.heap->reserved() : 0; break;
        case kReservedHigh: bytes = pool.reserved_high; break;
        case kUsed: bytes = used_in(pool); break;
        case kUsedHigh: bytes = pool.used_high; break;
        default: return kInvalidValue;
    }
    return kSuccess;
}

Result pool_set_attribute(Pool& pool, int attribute, const void* value) {
    if (!value) return kInvalidValue;
    if (is_reuse_policy(attribute)) {
        pool.reuse_policies[attribute - kFirstReusePolicy] = *static_cast<const int*>(value);
        return kSuccess;
    }
    const uint64_t bytes = *static_cast<const uint64_t*>(value);
    if (attribute == kReleaseThreshold) {
        pool.release_threshold = bytes;
    } else if (bytes == 0 && attribute == kReservedHigh) {
        pool.reserved_high = pool.heap ? pool.heap->reserved() : 0;
    } else if (bytes == 0 && attribute == kUsedHigh) {
        pool.used_high = used_in(pool);
    } else {
        return kInvalidValue;
    }
    return kSuccess;
}

Result pool_get_access(unsigned& flags, Pool& pool, const Location& location) {
    return pool.access.get(location, flags);
}

Result pool_set_access(Pool& pool, const AccessDescription* descriptions, size_t count) {
    return pool.access.set(descriptions, count);
}

}  // namespace mlc::sim
