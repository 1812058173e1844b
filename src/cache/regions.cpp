#include "cache/regions.hpp"

#include "base/assert.hpp"
#include "base/handle.hpp"

namespace mlc::cache {
namespace {

// A handle's payload is the region's place in the arena, under a 36-bit serial number.
constexpr unsigned kPlaceBits = 25;

constinit Slab slab{sizeof(Region)};
constinit std::uint64_t last_serial MLC_GUARDED_BY(state_lock) = 0;

Region* region_of(Entry entry) { return entry.empty() ? nullptr : &entry.object<Region>(); }
Entry entry_of(const Region* region) { return region != nullptr ? Entry::of(*region, 0) : Entry(); }

Region& ancestor_below(const Region* parent, Region& region) {
    return region.parent() == parent ? region : ancestor_below(parent, *region.parent());
}

unsigned depth_of(const Region* region) {
    return region != nullptr ? 1 + depth_of(region->parent()) : 0;
}

}  // namespace

constinit Regions regions;

Region* Regions::around(Range range) const {
    const Reading reading;
    Region* region = kMappable.contains(range.begin) ? region_of(map_.at(range.begin)) : nullptr;
    // Counted, because regions that are moved meanwhile could keep a reader here.
    for (unsigned depth = 0; region != nullptr && depth < MLC_MAX_REGION_DEPTH; ++depth) {
        if (region->range().contains(range)) return region;
        region = region->parent();
        // A reused node can lead to what is no region at all, and its "parent" out of the arena.
        if (!reading.valid()) break;
    }
    return nullptr;
}

// Visits the children of `parent` that overlap `range`, which lies within it. Null is the parent of
// the outermost regions.
template <class Visitor>
void Regions::for_each_child(const Region* parent, Range range, const Visitor& visit) const {
    while (const auto found = map_.first_value(range, parent)) {
        Region& child = ancestor_below(parent, *region_of(found->entry));
        range.begin = child.range().end;
        visit(child);
    }
}

unsigned Regions::height_within(const Region* parent, Range range) const {
    unsigned height = 0;
    for_each_child(parent, range, [&](const Region& child) MLC_REQUIRES(state_lock) {
        height = std::max(height, 1 + height_within(&child, child.range()));
    });
    return height;
}

mlc_status_t Regions::check_fit(Range range) const {
    const Region* parent = around(range);
    bool crosses = false;
    for_each_child(parent, range,
                   [&](const Region& child) { crosses |= !range.contains(child.range()); });
    if (crosses) return MLC_ERR_RANGE_OVERLAPS;
    const unsigned depth = depth_of(parent) + 1 + height_within(parent, range);
    return depth <= MLC_MAX_REGION_DEPTH ? MLC_OK : MLC_ERR_LIMIT;
}

mlc_status_t Regions::insert(Range range, mlc_kind_t kind, std::string_view name, Region*& made) {
    MLC_ASSERT(!range.empty() && kMappable.contains(range));
    if (const mlc_status_t fit = check_fit(range); fit != MLC_OK) return fit;
    if (!slab.reserve(1)) return MLC_ERR_NO_MEMORY;

    const Region* parent = around(range);
    const arena::Offset offset = slab.take();
    Region& region = *arena::at<Region>(offset);
    region.set_range(range);
    region.set_parent(parent);
    region.kind_.store(kind);
    region.vouches_.store(false);
    region.handle_.store(
        make_handle(HandleType::kRegion, ++last_serial << kPlaceBits | offset / arena::kAlignment));
    region.destroyed_ = region.expired = region.deregistered = region.ending = region.wants_pin =
        false;
    region.told = 0;
    region.name = {};
    std::copy_n(name.begin(), std::min(name.size(), region.name.size() - 1), region.name.begin());

    // It takes the gaps between the regions that it goes around.
    bool painted = true;
    Range gap = range;
    for_each_child(parent, range, [&](const Region& child) MLC_REQUIRES(state_lock) {
        painted = painted && map_.assign({gap.begin, child.range().begin}, entry_of(&region));
        gap.begin = child.range().end;
    });
    if (!painted || !map_.assign(gap, entry_of(&region))) {
        map_.replace(region, entry_of(parent));
        destroy(region);
        return MLC_ERR_NO_MEMORY;
    }
    for (Range rest = range; const auto found = map_.first_value(rest, &region);) {
        Region& child = ancestor_below(parent, *region_of(found->entry));
        rest.begin = child.range().end;
        child.set_parent(&region);
    }
    made = &region;
    return MLC_OK;
}

void Regions::unlink(Region& region) {
    MLC_ASSERT(!region.destroyed_);
    for_each_child(&region, region.range(),
                   [&](Region& child) { child.set_parent(region.parent()); });
    map_.replace(region, entry_of(region.parent()));
}

void Regions::destroy(Region& region) {
    MLC_ASSERT(!region.destroyed_);
    region.destroyed_ = true;
    slab.retire(arena::offset_of(&region));
}

Region* Regions::find(mlc_region_t handle) {
    const auto payload = handle_payload(HandleType::kRegion, handle.value);
    if (!payload) return nullptr;
    const std::size_t offset = *payload % (1U << kPlaceBits) * arena::kAlignment;
    if (offset < arena::kZeros || offset + sizeof(Region) > arena::bytes_taken()) return nullptr;
    Region* region = arena::at<Region>(offset);
    return region->handle().value == handle.value && !region->destroyed_ ? region : nullptr;
}

Region* Regions::next_innermost(Range& rest) const {
    const auto found = map_.first_value(rest);
    if (!found) return nullptr;
    Region* region = region_of(found->entry);
    const auto child = map_.first_value({found->address, region->range().end}, region);
    rest.begin = child ? child->address : region->range().end;
    return region;
}

}  // namespace mlc::cache
