#include "cache/address_map.hpp"

#include <span>

#include "cache/runs.hpp"

#include "base/assert.hpp"

namespace mlc::cache {
namespace {

using Slot = Shared<Entry>;

constexpr std::size_t slots_below(unsigned shift) { return 1U << (shift - shift_below(shift)); }

// Tables are never retired: finding one empty would cost every free a scan of it.
constinit Slab tables{slots_below(kRootShift) * sizeof(Slot)};
// A wide node is reused only at its own level. Otherwise a reader who holds a stale one could be
// led to a narrow node, index past its end, and take whatever lies there for an entry.
constinit Slab upper_nodes{slots_below(kTableShift) * sizeof(Slot)};
constinit Slab lower_nodes{slots_below(shift_below(kTableShift)) * sizeof(Slot)};
constinit Slab narrow_nodes{slots_below(kPageShift) * sizeof(Slot)};

constexpr Slab& slab_below(unsigned shift) {
    if (shift == kRootShift) return tables;
    return shift == kTableShift ? upper_nodes : shift > kPageShift ? lower_nodes : narrow_nodes;
}

// A change splits cells along the paths to its two ends, and nowhere else; but an object needs a
// table for every root cell that it touches.
bool reserve_for(Range range, bool is_object) MLC_REQUIRES(state_lock) {
    constexpr std::size_t kEnds = 2;
    return tables.reserve(kEnds + (is_object ? range.length() >> kRootShift : 0)) &&
           upper_nodes.reserve(kEnds) && lower_nodes.reserve(kEnds) &&
           narrow_nodes.reserve(kEnds * 4);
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
    // How many cells after `index`, and before `end`, hold `entry` too. Only a table is long enough
    // for vectors.
    std::size_t repeats_after(std::size_t index, std::size_t end, Entry entry) const {
        const std::span<const Slot> rest(slots + index + 1, slots + end);
        if constexpr (kShift == kTableShift) return run_length(rest, entry);
        std::size_t count = 0;
        while (count < rest.size() && rest[count].load() == entry) ++count;
        return count;
    }
    Below below(std::size_t index, Entry child) const {
        return {child.children(), cell(index).begin};
    }
    void put(std::size_t index, Entry entry) const { slots[index].store(entry); }
    void put_run(std::size_t index, std::size_t count, Entry entry) const {
        if constexpr (kShift == kTableShift)
            return store_run(std::span(slots + index, count), entry);
        for (Slot& slot : std::span(slots + index, count)) slot.store(entry);
    }
};

// What a search looks for.
struct Target {
    bool value;            // or a gap
    arena::Offset except;  // an object that does not count, or none

    bool matches(Entry entry) const {
        return entry.empty() != value && (except == 0 || entry.offset() != except);
    }
};

// The first such address of `range`, which lies within the row.
template <unsigned kShift>
std::optional<AddressMap::Found> search(Row<kShift> row, Range range, Target target) {
    for (std::size_t i = row.index_of(range.begin); i <= row.index_of(range.end - 1); ++i) {
        const Entry entry = row.slots[i].load();
        if (!entry.is_child() && !target.matches(entry)) {
            i += row.repeats_after(i, row.index_of(range.end - 1) + 1, entry);
            continue;
        }
        Range part = range.clipped_to(row.cell(i));
        if (entry.is_child()) {
            if constexpr (row.kDivisible) {
                if (auto found = search(row.below(i, entry), part, target)) return found;
            }
        } else {
            if (entry.is_partial()) part = part.clipped_to(entry.object().range());
            if (!part.empty()) return AddressMap::Found{part.begin, entry};
        }
    }
    return std::nullopt;
}

// `entry` is of a cell at kShift, and nothing leads to it any more.
template <unsigned kShift>
void retire_nodes(Entry entry) MLC_REQUIRES(state_lock) {
    if constexpr (kShift > 0 && kShift != kRootShift) {
        if (!entry.is_child()) return;
        for (const Slot& slot : std::span(entry.children(), slots_below(kShift))) {
            retire_nodes<shift_below(kShift)>(slot.load());
        }
        slab_below(kShift).retire(entry.offset());
    }
}

// Replaces the node of cell `index`, if its cells all agree, with what they agree on.
template <unsigned kShift>
bool collapse(Row<kShift> row, std::size_t index, Entry node) MLC_REQUIRES(state_lock) {
    if constexpr (kShift != kRootShift) {
        const Entry first = node.children()[0].load();
        for (const Slot& other : std::span(node.children(), slots_below(kShift)).subspan(1)) {
            if (other.load() != first) return false;
        }
        row.put(index, first);
        slab_below(kShift).retire(node.offset());
    }
    return kShift != kRootShift;
}

// A child that says what `entry` says of cell `index`. It is filled in before anything leads to it.
template <unsigned kShift>
Entry split(Row<kShift> row, std::size_t index, Entry entry) MLC_REQUIRES(state_lock) {
    MLC_ASSERT(!entry.is_child());
    const Entry child = Entry::leading_to(slab_below(kShift).take());
    const auto below = row.below(index, child);
    const Range covered = entry.is_partial() ? entry.object().range() : row.cell(index);
    for (std::size_t i = 0; i < slots_below(kShift); ++i) {
        const Range cell = below.cell(i);
        below.put(i, covered.overlaps(cell) ? entry.partial(!covered.contains(cell)) : Entry());
    }
    row.put(index, child);
    return child;
}

template <unsigned kShift>
void paint(Row<kShift> row, Range range, Entry value) MLC_REQUIRES(state_lock) {
    for (std::size_t i = row.index_of(range.begin); i <= row.index_of(range.end - 1); ++i) {
        const Entry entry = row.slots[i].load();
        const bool may_stop = kShift != kRootShift || (!entry.is_child() && value.offset() == 0);
        if (may_stop && range.contains(row.cell(i))) {
            row.put(i, value);
            retire_nodes<kShift>(entry);
            const std::size_t more = row.repeats_after(i, row.index_of(range.end), entry);
            row.put_run(i + 1, more, value);
            i += more;
        } else if (may_stop && entry.empty() && value.offset() != 0) {
            row.put(i, value.partial(true));
        } else if constexpr (row.kDivisible) {
            if (entry == value) continue;
            const Entry child = entry.is_child() ? entry : split(row, i, entry);
            paint(row.below(i, child), range.clipped_to(row.cell(i)), value);
            // Where an object has just been painted, some cell of the child differs from the rest.
            if (value.offset() == 0) collapse(row, i, child);
        }
    }
}

template <unsigned kShift>
void substitute(Row<kShift> row, Range range, arena::Offset object, Entry value)
    MLC_REQUIRES(state_lock) {
    for (std::size_t i = row.index_of(range.begin); i <= row.index_of(range.end - 1); ++i) {
        const Entry entry = row.slots[i].load();
        if (entry.offset() == object) {
            row.put(i, value.partial(entry.is_partial() && !value.empty()));
        } else if constexpr (row.kDivisible) {
            if (!entry.is_child()) continue;
            substitute(row.below(i, entry), range.clipped_to(row.cell(i)), object, value);
            collapse(row, i, entry);
        }
    }
}

// Most ranges are small, and the way down to the lowest row that holds one needs none of the
// arithmetic above. `visit` is given that row, and says whether its node may now collapse.
template <unsigned kShift, class Visitor>
[[gnu::always_inline]] inline bool descend(Row<kShift> row, Range range,
                                           const Visitor& visit) MLC_UNANALYSED {
    if constexpr (kShift > kGrainShift) {
        const std::size_t i = row.index_of(range.begin);
        const Entry entry = row.slots[i].load();
        if (entry.is_child() && (range.begin ^ (range.end - 1)) >> kShift == 0) {
            return descend(row.below(i, entry), range, visit) && collapse(row, i, entry);
        }
    }
    return visit(row);
}

Row<kRootShift> root_row(const Slot* slots) { return {const_cast<Slot*>(slots), 0}; }

}  // namespace

std::optional<AddressMap::Found> AddressMap::first_value(Range range, const Extent* except) const {
    range = range.clipped_to(kMappable);
    if (range.empty()) return std::nullopt;
    std::optional<Found> found;
    descend(root_row(root_.data()), range, [&](auto row) {
        found = search(row, range, {true, except != nullptr ? arena::offset_of(except) : 0});
        return false;
    });
    return found;
}

Address AddressMap::first_gap(Range range) const {
    const Range part = range.clipped_to(kMappable);
    if (part.empty()) return range.begin;
    std::optional<Found> gap;
    descend(root_row(root_.data()), part, [&](auto row) {
        gap = search(row, part, {false, 0});
        return false;
    });
    return gap ? gap->address : part.end;
}

bool AddressMap::assign(Range range, Entry value) {
    MLC_ASSERT(!value.is_child() && !value.is_partial());
    range = range.clipped_to(kMappable);
    if (range.empty()) return true;
    if (!reserve_for(range, value.offset() != 0)) return false;
    descend(root_row(root_.data()), range, [&](auto row) MLC_REQUIRES(state_lock) {
        paint(row, range, value);
        return value.offset() == 0;
    });
    return true;
}

void AddressMap::replace(const Extent& object, Entry value) {
    MLC_ASSERT(!value.is_child() && !value.is_partial());
    const Range range = object.range().clipped_to(kMappable);
    if (range.empty()) return;
    descend(root_row(root_.data()), range, [&](auto row) MLC_REQUIRES(state_lock) {
        substitute(row, range, arena::offset_of(&object), value);
        return true;
    });
}

}  // namespace mlc::cache
