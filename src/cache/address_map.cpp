#include "cache/address_map.hpp"

#include <span>

namespace mlc::cache {
namespace {

using Slot = Shared<Entry>;

constexpr unsigned kRootShift = AddressMap::kRootShift;
constexpr unsigned kTableShift = AddressMap::kTableShift;
constexpr unsigned kNodeBits = AddressMap::kNodeBits;
constexpr std::size_t kNodeSlots = 1U << kNodeBits;
constexpr std::size_t kTableSlots = 1U << (kRootShift - kTableShift);

// A change splits cells along the paths to its two ends, and nowhere else.
constexpr std::size_t kTablesPerChange = 2;
constexpr std::size_t kNodesPerChange = 2 * kTableShift / kNodeBits;

// Tables are never retired: finding one empty would cost every free a scan of it.
constinit Slab tables{kTableSlots * sizeof(Slot)};
constinit Slab nodes{kNodeSlots * sizeof(Slot)};

constexpr unsigned shift_below(unsigned shift) {
    return shift == kRootShift ? kTableShift : shift - kNodeBits;
}

// A row of cells, each 1 << kShift bytes long: the root, a table or a node. The shift is a template
// argument so that the recursion ends by construction, even for a reader that follows stale links.
template <unsigned kShift>
struct Row {
    static constexpr bool kDivisible = kShift > 0;
    using Below = Row<kDivisible ? shift_below(kShift) : 0>;

    Slot* slots;
    Address begin;

    std::size_t index_of(Address address) const { return (address - begin) >> kShift; }
    Range cell(std::size_t index) const {
        return Range::at(begin + (index << kShift), Address{1} << kShift);
    }
    Below below(std::size_t index, Entry child) const {
        return {child.children(), cell(index).begin};
    }
};

// The first address of `range`, which lies within the row, that has a value or lacks one.
template <unsigned kShift>
std::optional<AddressMap::Found> search(Row<kShift> row, Range range, bool want_value) {
    for (std::size_t i = row.index_of(range.begin); i <= row.index_of(range.end - 1); ++i) {
        const Entry entry = row.slots[i].load();
        if (entry.empty() && want_value) continue;
        Range part = range.clipped_to(row.cell(i));
        if (entry.is_child()) {
            if constexpr (row.kDivisible) {
                if (auto found = search(row.below(i, entry), part, want_value)) return found;
            }
        } else if (entry.empty() != want_value) {
            if (entry.is_partial()) part = part.clipped_to(entry.object().range());
            if (!part.empty()) return AddressMap::Found{part.begin, entry};
        }
    }
    return std::nullopt;
}

void retire_nodes(Entry entry) MLC_REQUIRES(state_lock) {
    if (!entry.is_child()) return;
    for (const Slot& slot : std::span(entry.children(), kNodeSlots)) retire_nodes(slot.load());
    nodes.retire(entry.offset());
}

// Replaces a node whose cells all agree with what they agree on.
void collapse(Slot& slot) MLC_REQUIRES(state_lock) {
    const Entry node = slot.load();
    const Entry first = node.children()[0].load();
    for (const Slot& other : std::span(node.children(), kNodeSlots).subspan(1)) {
        if (other.load() != first) return;
    }
    slot.store(first);
    nodes.retire(node.offset());
}

// A child that says what `entry` says of cell `index`. It is filled in before anything leads to it.
template <unsigned kShift>
Entry split(Row<kShift> row, std::size_t index, Entry entry) MLC_REQUIRES(state_lock) {
    constexpr bool kTable = kShift == kRootShift;
    const Entry child = Entry::leading_to(kTable ? tables.take() : nodes.take());
    const auto below = row.below(index, child);
    const Range covered = entry.is_partial() ? entry.object().range() : row.cell(index);
    for (std::size_t i = 0; i < (kTable ? kTableSlots : kNodeSlots); ++i) {
        const Range cell = below.cell(i);
        below.slots[i].store(covered.overlaps(cell) ? entry.partial(!covered.contains(cell))
                                                    : Entry());
    }
    return child;
}

template <unsigned kShift>
void paint(Row<kShift> row, Range range, Entry value) MLC_REQUIRES(state_lock) {
    for (std::size_t i = row.index_of(range.begin); i <= row.index_of(range.end - 1); ++i) {
        Slot& slot = row.slots[i];
        Entry entry = slot.load();
        const bool is_table = kShift == kRootShift && entry.is_child();
        if (range.contains(row.cell(i)) && !is_table) {
            slot.store(value);
            retire_nodes(entry);
        } else if (entry.empty() && value.offset() != 0) {
            slot.store(value.partial(true));
        } else if constexpr (row.kDivisible) {
            if (entry == value) continue;
            if (!entry.is_child()) slot.store(entry = split(row, i, entry));
            paint(row.below(i, entry), range.clipped_to(row.cell(i)), value);
            // Where an object has just been painted, some cell of the child differs from the rest.
            if (kShift != kRootShift && value.offset() == 0) collapse(slot);
        }
    }
}

template <unsigned kShift>
void substitute(Row<kShift> row, Range range, arena::Offset object, Entry value)
    MLC_REQUIRES(state_lock) {
    for (std::size_t i = row.index_of(range.begin); i <= row.index_of(range.end - 1); ++i) {
        Slot& slot = row.slots[i];
        const Entry entry = slot.load();
        if (entry.offset() == object) {
            slot.store(value.partial(entry.is_partial() && !value.empty()));
        } else if constexpr (row.kDivisible) {
            if (!entry.is_child()) continue;
            substitute(row.below(i, entry), range.clipped_to(row.cell(i)), object, value);
            if (kShift != kRootShift) collapse(slot);
        }
    }
}

Row<kRootShift> root_row(const Slot* slots) { return {const_cast<Slot*>(slots), 0}; }

}  // namespace

std::optional<AddressMap::Found> AddressMap::first_value(Range range) const {
    range = range.clipped_to(kMappable);
    if (range.empty()) return std::nullopt;
    return search(root_row(root_.data()), range, true);
}

Address AddressMap::first_gap(Range range) const {
    const Range part = range.clipped_to(kMappable);
    if (part.empty()) return range.begin;
    const auto gap = search(root_row(root_.data()), part, false);
    return gap ? gap->address : part.end;
}

bool AddressMap::assign(Range range, Entry value) {
    range = range.clipped_to(kMappable);
    if (range.empty()) return true;
    if (!tables.reserve(kTablesPerChange) || !nodes.reserve(kNodesPerChange)) return false;
    paint(root_row(root_.data()), range, value);
    return true;
}

void AddressMap::replace(const Extent& object, Entry value) {
    const Range range = object.range().clipped_to(kMappable);
    if (range.empty()) return;
    substitute(root_row(root_.data()), range, arena::offset_of(&object), value);
}

}  // namespace mlc::cache
