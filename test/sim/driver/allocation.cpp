#include "allocation.hpp"

#include <span>

namespace mlc::sim {
namespace {

Result check(Location location) {
    if (location.type == Location::kDevice) {
        return is_device(location.id) ? kSuccess : kInvalidDevice;
    }
    const bool host = location.type == Location::kHost || location.type == Location::kHostNuma;
    return host ? kSuccess : kInvalidValue;
}

}  // namespace

Result Access::get(Location location, unsigned& flags) const {
    SIM_TRY(check(location));
    flags = location.type == Location::kDevice ? device[location.id] : host;
    return kSuccess;
}

Result Access::set(const AccessDescription* descriptions, size_t count) {
    if (!descriptions || count == 0) return kInvalidValue;
    for (const auto& [location, flags] : std::span(descriptions, count)) {
        SIM_TRY(check(location));
        (location.type == Location::kDevice ? device[location.id] : host) = flags;
    }
    return kSuccess;
}

Allocation& publish(std::shared_ptr<Piece> piece, Origin origin, const Context* context) {
    const Address base = piece->range.begin;
    Allocation allocation;
    allocation.sync_memops = piece->block->memory == Memory::kManaged;
    allocation.piece = std::move(piece);
    allocation.origin = origin;
    allocation.context = context;
    return allocations().insert_or_assign(base, std::move(allocation)).first->second;
}

Allocation* allocation_at(Address base) {
    const auto found = allocations().find(base);
    return found == allocations().end() ? nullptr : &found->second;
}

Allocation* allocation_at(Address base, Origin origin) {
    Allocation* allocation = allocation_at(base);
    return allocation && allocation->origin == origin ? allocation : nullptr;
}

Allocation* allocation_around(Address address) {
    const auto next = allocations().upper_bound(address);
    if (next == allocations().begin()) return nullptr;
    Allocation& before = std::prev(next)->second;
    return before.range().contains(address) ? &before : nullptr;
}

Allocation* first_allocation_in(Range range) {
    if (Allocation* around = allocation_around(range.begin)) return around;
    const auto next = allocations().lower_bound(range.begin);
    return next != allocations().end() && next->first < range.end ? &next->second : nullptr;
}

}  // namespace mlc::sim
