// Virtual memory management: reservations, physical memory, and mappings of one into the other.

#include "vmm.hpp"

#include <bit>
#include <cstring>
#include <optional>

#include "api.hpp"
#include "pool.hpp"

namespace mlc::sim {
namespace {

using Reservations = std::map<Address, Range>;
Reservations& reservations() { return immortal<Reservations>(); }

struct Description {
    PhysicalProperties properties;
    Range charge;
};

bool is_granular(size_t size) { return size != 0 && size % kBlockSize == 0; }

// The mappings in a range, which must lie in one reservation and cut none of them.
Result find_mappings(Range range, std::vector<Allocation*>& mappings) {
    if (range.empty() || !reservation_around(range.begin).contains(range)) return kInvalidValue;
    for (Range rest = range; !rest.empty();) {
        Allocation* mapping = first_allocation_in(rest);
        if (!mapping) break;
        if (!range.contains(mapping->range())) return kInvalidValue;
        mappings.push_back(mapping);
        rest.begin = mapping->range().end;
    }
    return kSuccess;
}

}  // namespace

Range reservation_around(Address address) {
    const auto next = reservations().upper_bound(address);
    if (next == reservations().begin()) return {};
    const Range before = std::prev(next)->second;
    return before.contains(address) ? before : Range{};
}

bool is_mapped_uniformly(Range range) {
    if (range.empty() || !reservation_around(range.begin).contains(range)) return false;
    std::optional<PhysicalProperties> first;
    for (Address address = range.begin; address < range.end;) {
        const Allocation* mapping = allocation_around(address);
        if (!mapping) return false;
        PhysicalProperties properties = mapping->physical->properties;
        properties.rdma_capable = 0;  // a real driver does not compare this
        if (!first) first = properties;
        static_assert(std::has_unique_object_representations_v<PhysicalProperties>);
        if (std::memcmp(&*first, &properties, sizeof properties) != 0) return false;
        address = mapping->range().end;
    }
    return true;
}

Result address_reserve(Address& address, size_t size, size_t alignment, Address, uint64_t flags) {
    if (!is_granular(size) || std::popcount(alignment) > 1 || flags) return kInvalidValue;
    const Address taken = shared_space()->take(size, alignment);
    if (!taken) return kOutOfMemory;
    reservations().emplace(taken, Range::at(taken, size));
    address = taken;
    return kSuccess;
}

Result address_free(Address address, size_t size) {
    const Range range = Range::at(address, size);
    if (range.empty() || reservation_around(address) != range || first_allocation_in(range)) {
        return kInvalidValue;
    }
    reservations().erase(address);
    shared_space()->give(range);
    return kSuccess;
}

Result physical_granularity(size_t& granularity, const PhysicalProperties&, int) {
    granularity = kBlockSize;
    return kSuccess;
}

Result physical_create(Handle& handle, size_t size, const PhysicalProperties& properties,
                       uint64_t flags) {
    if (!is_granular(size) || flags || properties.type != AllocationType::kPinned) {
        return kInvalidValue;
    }
    SIM_TRY(check_placement(properties.location, properties.handle_types, properties.usage));
    auto physical = std::make_shared<Physical>();
    physical->properties = properties;
    physical->size = size;
    if (physical->on_device()) {
        physical->charge =
            with_idle_pool_memory([&] { return Charge::make(properties.location.id, size); });
        if (!physical->charge) return kOutOfMemory;
    }
    // The name is what /proc/self/maps shows of host memory that the CPU may use.
    physical->file = File::create("/dev/nvidiactl", size);
    const Description description{properties,
                                  physical->charge ? physical->charge->numbers() : Range{}};
    if (!physical->file || !physical->file->write(size, &description, sizeof description)) {
        return kOutOfMemory;
    }
    handle = table<Physical>().add(std::move(physical));
    return kSuccess;
}

Result physical_release(Physical& physical) {
    return --physical.references == 0 ? destroy(physical) : kSuccess;
}

Result physical_retain(Handle& handle, Address address) {
    const Allocation* mapping = allocation_around(address);
    if (!mapping || !mapping->physical) return kInvalidValue;
    if (mapping->physical->references++ == 0) table<Physical>().add(mapping->physical);
    handle = mapping->physical->handle;
    return kSuccess;
}

Result physical_get_properties(PhysicalProperties& properties, Physical& physical) {
    properties = physical.properties;
    return kSuccess;
}

Result physical_export(int& fd, Physical& physical, unsigned type, uint64_t) {
    if (type != kHandleTypeFd || !(physical.properties.handle_types & type)) return kInvalidValue;
    return physical.charge ? physical.charge->share(*physical.file, fd) : physical.file->share(fd);
}

Result physical_import(Handle& handle, std::intptr_t fd, unsigned type) {
    if (type != kHandleTypeFd) return kNotSupported;
    auto physical = std::make_shared<Physical>();
    physical->file = File::receive(static_cast<int>(fd));
    if (!physical->file) return kInvalidValue;
    Description description{};
    physical->size = physical->file->size() - sizeof description;
    if (!is_granular(physical->size) ||
        !physical->file->read(physical->size, &description, sizeof description)) {
        return kInvalidValue;
    }
    physical->properties = description.properties;
    if (is_charge(description.charge)) physical->charge = Charge::join(description.charge);
    physical->imported = true;
    handle = table<Physical>().add(std::move(physical));
    return kSuccess;
}

Result memory_map(Address address, size_t size, size_t offset, Physical& physical, uint64_t flags) {
    const Range range = Range::at(address, size);
    if (!is_granular(size) || !is_granular(address) || size > physical.size || offset || flags ||
        !reservation_around(address).contains(range) || first_allocation_in(range)) {
        return kInvalidValue;
    }
    auto block = physical.on_device() ? std::make_shared<Block>(range, Memory::kDevice,
                                                                physical.properties.location.id)
                                      : std::make_shared<Block>(range, Memory::kPinned, 0);
    block->id = physical.id;
    block->imported = physical.imported;
    block->file = physical.file;
    publish(std::make_shared<Piece>(range, std::move(block)), Origin::kMapped).physical =
        table<Physical>().find(physical.handle);
    return kSuccess;
}

Result memory_unmap(Address address, size_t size) {
    std::vector<Allocation*> mappings;
    SIM_TRY(find_mappings(Range::at(address, size), mappings));
    for (const Allocation* mapping : mappings) {
        // Done here, since queued work may keep the block until the addresses are reused.
        if (std::exchange(mapping->block().cpu_mapped, false)) close_to_cpu(mapping->range());
        retract(mapping->range().begin);
    }
    return kSuccess;
}

Result memory_set_access(Address address, size_t size, const AccessDescription* descriptions,
                         size_t count) {
    std::vector<Allocation*> mappings;
    SIM_TRY(find_mappings(Range::at(address, size), mappings));
    size_t mapped = 0;
    for (const Allocation* mapping : mappings) mapped += mapping->range().length();
    if (mapped != size) return kInvalidValue;

    for (Allocation* mapping : mappings) {
        Access access = mapping->access;
        SIM_TRY(access.set(descriptions, count));
        Block& block = mapping->block();
        if (access.host && block.memory == Memory::kDevice) return kNotSupported;
        if (access.host && !block.cpu_mapped && !open_to_cpu(block.range, block.file->fd())) {
            return kOutOfMemory;
        }
        if (!access.host && block.cpu_mapped) close_to_cpu(block.range);
        block.cpu_mapped = access.host != 0;
        mapping->access = access;
    }
    return kSuccess;
}

Result memory_get_access(uint64_t& flags, const Location& location, Address address) {
    const Allocation* mapping = allocation_around(address);
    if (!mapping || !mapping->physical) return kInvalidValue;
    unsigned granted = 0;
    SIM_TRY(mapping->access.get(location, granted));
    flags = granted;
    return kSuccess;
}

}  // namespace mlc::sim
