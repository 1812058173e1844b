// What the driver says about an address. Its quirks are those of the real driver.

#include <cstring>

#include "api.hpp"
#include "context.hpp"
#include "pool.hpp"
#include "vmm.hpp"

namespace mlc::sim {
namespace {

using enum PointerAttribute;
constexpr PointerAttribute kDevicePointer{3}, kP2pTokens{5}, kIsMapped{13}, kAccessFlags{16},
    kBlockId{20};

constexpr unsigned kNoOrdinal = -2;

PointerAttribute newest_attribute() {
    if (version() >= kDecompressVersion) return kIsDecompressCapable;
    if (version() >= 11070) return kBlockId;
    if (version() >= 11030) return kMemoryPool;
    if (version() >= 11010) return kAccessFlags;
    return version() >= 11000 ? kIsRdmaCapable : kAllowedHandleTypes;
}

bool is_known(PointerAttribute attribute) {
    return attribute >= kContext && attribute <= newest_attribute() && attribute != kP2pTokens;
}

bool is_32_bits(PointerAttribute attribute) {
    constexpr PointerAttribute kNarrow[] = {
        kMemoryType, kSyncMemops,    kIsManaged,   kDeviceOrdinal,      kIsLegacyIpcCapable,
        kIsMapped,   kIsRdmaCapable, kAccessFlags, kIsDecompressCapable};
    return std::ranges::find(kNarrow, attribute) != std::end(kNarrow);
}

void store(PointerAttribute attribute, uint64_t value, void* output) {
    const auto narrow = static_cast<std::uint32_t>(value);
    if (is_32_bits(attribute)) {
        std::memcpy(output, &narrow, sizeof narrow);
    } else {
        std::memcpy(output, &value, sizeof value);
    }
}

bool in_host_pool(const Allocation& allocation) {
    return allocation.pool && allocation.block().memory == Memory::kPinned;
}

// The current context's rights.
unsigned device_access(const Allocation& allocation) {
    if (check_current() != kSuccess) return 0;
    if (allocation.physical) return allocation.access.device[current().device];
    if (in_host_pool(allocation)) return allocation.pool->access.device[current().device];
    return kAccessReadWrite;
}

uint64_t describe_nothing(PointerAttribute attribute, Address address) {
    if (attribute == kHostPointer) return address;
    if (attribute == kDeviceOrdinal) return kNoOrdinal;
    if (attribute == kRangeStart) return reservation_around(address).begin;
    if (attribute == kRangeSize) return reservation_around(address).length();
    return 0;
}

uint64_t describe(PointerAttribute attribute, Address address, const Allocation& allocation) {
    const Block& block = allocation.block();
    const bool plain = allocation.origin == Origin::kPlain;
    const Pool* pool = allocation.pool.get();
    const PoolProperties* own_pool = pool && pool->heap ? &pool->properties : nullptr;
    const auto* physical = allocation.physical ? &allocation.physical->properties : nullptr;
    const Range range = physical ? reservation_around(address) : allocation.range();

    if (attribute == kDevicePointer) return device_access(allocation) ? address : 0;
    if (attribute == kHostPointer) return !block.file || block.cpu_mapped ? address : 0;
    if (attribute == kSyncMemops) return allocation.sync_memops;
    if (attribute == kIsMapped) return true;
    if (attribute == kAccessFlags) return physical ? device_access(allocation) : kAccessReadWrite;
    if (attribute == kBlockId) return block.id;
    switch (attribute) {
        case kContext: return allocation.context ? address_of(allocation.context->handle) : 0;
        case kMemoryType:
            return block.memory == Memory::kPinned ? cuda::kMemoryTypeHost
                                                   : cuda::kMemoryTypeDevice;
        case kBufferId: return allocation.id;
        case kIsManaged: return block.memory == Memory::kManaged;
        case kDeviceOrdinal: return block.device;
        case kIsLegacyIpcCapable: return plain;
        case kRangeStart: return in_host_pool(allocation) ? 0 : range.begin;
        case kRangeSize: return range.length();
        case kAllowedHandleTypes:
            if (physical) return physical->handle_types;
            return own_pool ? own_pool->handle_types : 0;
        case kIsRdmaCapable: return plain || (physical && physical->rdma_capable);
        case kMemoryPool: return pool ? address_of(pool->handle) : 0;
        case kMappingSize: return block.range.length();
        case kMappingBase: return block.range.begin;
        case kIsDecompressCapable:
            return plain || (own_pool && own_pool->usage) || (physical && physical->usage);
        default: return 0;
    }
}

// The real driver works out most attributes after it has let go of its lock.
void crash_if_freed_meanwhile(Address address, uint64_t id) {
    unlock();
    lock();
    const Allocation* still = allocation_around(address);
    if (!still || still->id != id) die("an allocation was freed during a query of it");
}

}  // namespace

// Unlike the query for several attributes, this one fails where there is no answer.
Result pointer_get_attribute(void* output, PointerAttribute attribute, Address address) {
    const Allocation* allocation = allocation_around(address);
    if (!output || !allocation || !is_known(attribute)) return kInvalidValue;
    if (attribute == kDevicePointer) SIM_TRY(check_current());
    const uint64_t value = describe(attribute, address, *allocation);
    if (!value && (attribute == kDevicePointer || attribute == kHostPointer)) return kInvalidValue;
    store(attribute, value, output);
    return kSuccess;
}

Result pointer_get_attributes(unsigned count, const PointerAttribute* attributes, void** outputs,
                              Address address) {
    if (count == 0 || !attributes || !outputs) return kInvalidValue;
    const Allocation* allocation = allocation_around(address);
    for (unsigned i = 0; i < count; ++i) {
        if (!is_known(attributes[i]) || !outputs[i]) return kInvalidValue;
        const bool of_range = attributes[i] == kRangeStart || attributes[i] == kRangeSize;
        if (of_range && !allocation && reservation_around(address).empty()) continue;  // unwritten
        const uint64_t value = allocation ? describe(attributes[i], address, *allocation)
                                          : describe_nothing(attributes[i], address);
        store(attributes[i], value, outputs[i]);
    }
    const auto is_safe = [](PointerAttribute one) {
        return one == kMemoryType || one == kBufferId;
    };
    if (allocation && !allocation->pool && !std::all_of(attributes, attributes + count, is_safe)) {
        crash_if_freed_meanwhile(address, allocation->id);
    }
    return kSuccess;
}

Result pointer_set_attribute(const unsigned& value, PointerAttribute attribute, Address address) {
    Allocation* allocation = allocation_around(address);
    if (!allocation || attribute != kSyncMemops) return kInvalidValue;
    if (allocation->physical) return kNotSupported;
    allocation->sync_memops = value != 0;
    return kSuccess;
}

Result memory_get_range(Address* base, size_t* size, Address address) {
    const Allocation* allocation = allocation_around(address);
    if (!allocation || !device_access(*allocation)) return kNotFound;
    const bool host_mapping = allocation->physical && !allocation->physical->on_device();
    set_optional(base, host_mapping ? 0 : allocation->range().begin);
    set_optional(size, allocation->range().length());
    return kSuccess;
}

Result memory_get_dma_buf(int& fd, Address address, size_t size, int, uint64_t) {
    const Allocation* allocation = allocation_around(address);
    if (allocation && allocation->pool && allocation->block().memory == Memory::kManaged) {
        die("a real driver crashes on exporting a managed pool's memory");
    }
    if (!allocation || size == 0 || !describe(kIsRdmaCapable, address, *allocation)) {
        return kInvalidValue;
    }
    // Plain memory is exported by whole pages, which a small allocation shares with its neighbours.
    const Range range = Range::at(address, size);
    const bool exportable = allocation->physical ? is_mapped_uniformly(range)
                                                 : allocation->block().range.contains(range);
    // Nothing imports a dma-buf here, so the first block's file stands for the whole range.
    return exportable ? allocation->block().file->share(fd) : kInvalidValue;
}

// No advice is kept, so managed memory always has the defaults.
Result managed_get_attribute(int& value, size_t size, int attribute, Address address, size_t) {
    constexpr int kReadMostly = 1;
    SIM_TRY(managed_hint(address));
    std::fill_n(&value, size / sizeof value, attribute == kReadMostly ? 0 : kNoOrdinal);
    return kSuccess;
}

Result managed_hint(Address address) {
    const Allocation* allocation = allocation_around(address);
    return allocation && allocation->block().memory == Memory::kManaged ? kSuccess : kInvalidValue;
}

}  // namespace mlc::sim
