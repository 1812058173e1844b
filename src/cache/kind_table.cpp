#include "cache/kind_table.hpp"

#include <span>

#include "base/assert.hpp"
#include "cache/records.hpp"
#include "cache/runs.hpp"

namespace mlc::cache {
namespace {

constexpr std::size_t kLeafBytes = 4096;
// Leaves may take this fraction of the arena, which is 32 MiB unless `ulimit -v` is low. The rest
// is kept for the maps, which cannot do without.
constexpr std::size_t kShareOfArena = 32;

// Leaves are large, so few are left waiting for the next epoch. A retired leaf is all zeros.
constinit Slab leaf_slab{kLeafBytes, 16};

bool fits_an_entry(mlc_kind_t kind) { return kind > MLC_KIND_HOST && kind <= MLC_KIND_MANAGED; }

}  // namespace

constinit KindTable kind_table;

void KindTable::set_trusted(bool trusted) {
    const Address limit = trusted && arena::open() ? kMappable.end : 0;
    if (limit_.load() != limit) limit_.store(limit);
}

Range KindTable::expressible(Range range) {
    return {align_up(range.begin, kGrain), align_down(range.end, kStep)};
}

std::uint8_t KindTable::entry_for(mlc_kind_t kind, std::size_t covered) {
    MLC_ASSERT(fits_an_entry(kind) && covered >= kStep && covered <= kGrain);
    return static_cast<std::uint8_t>((covered / kStep - 1) << kKindBits | (kind - MLC_KIND_HOST));
}

arena::Offset KindTable::leaf_at(Address address) const {
    const arena::Offset page = page_at(address);
    return page != 0 ? arena::at<Page>(page)->leaves[chunk_index(address)].load() : 0;
}

void KindTable::add(Range range, mlc_kind_t kind) {
    MLC_ASSERT(kMappable.contains(range));
    if (!fits_an_entry(kind)) return;
    for_each_piece(expressible(range), kChunk, [&](Range piece) MLC_REQUIRES(state_lock) {
        if (!add_piece(piece, kind)) incomplete_ = true;
    });
}

void KindTable::remove(Range range) {
    for_each_piece(expressible(range), kChunk,
                   [&](Range piece) MLC_REQUIRES(state_lock) { remove_piece(piece); });
}

bool KindTable::add_piece(Range piece, mlc_kind_t kind) {
    if (page_at(piece.begin) == 0) {
        const arena::Offset fresh = arena::take(sizeof(Page));
        if (fresh == 0) return false;
        pages_[piece.begin / kPageSpan].store(fresh);
    }
    Page& page = *arena::at<Page>(page_at(piece.begin));
    Shared<arena::Offset>& link = page.leaves[chunk_index(piece.begin)];
    std::uint16_t& users = page.users[chunk_index(piece.begin)];
    MLC_ASSERT((link.load() == 0) == (users == 0));

    if (piece.length() == kChunk) {
        MLC_ASSERT(users == 0);
        link.store(constant_leaf(kind));
        return link.load() != 0;
    }
    if (users == 0) link.store(take_leaf());
    if (link.load() == 0) return false;
    ++users;
    const auto entries = std::span(*arena::at<Leaf>(link.load())).subspan(grain_index(piece.begin));
    MLC_ASSERT(entries[0].load() == 0);
    const std::size_t whole = piece.length() / kGrain;
    store_run<std::uint8_t>(entries.first(whole), entry_for(kind, kGrain));
    if (const std::size_t tail = piece.length() % kGrain)
        entries[whole].store(entry_for(kind, tail));
    return true;
}

void KindTable::remove_piece(Range piece) {
    const arena::Offset leaf = leaf_at(piece.begin);
    if (leaf == 0) return;
    const auto entries = std::span(*arena::at<Leaf>(leaf)).subspan(grain_index(piece.begin));
    if (entries[0].load() == 0) return;  // it was left out, and the leaf came later

    Page& page = *arena::at<Page>(page_at(piece.begin));
    Shared<arena::Offset>& link = page.leaves[chunk_index(piece.begin)];
    std::uint16_t& users = page.users[chunk_index(piece.begin)];
    MLC_ASSERT((users == 0) == (piece.length() == kChunk));
    if (users == 0) return link.store(0);

    store_run<std::uint8_t>(entries.first(align_up(piece.length(), kGrain) / kGrain), 0);
    if (--users != 0) return;
    link.store(0);
    leaf_slab.retire(leaf);
    --leaves_in_use_;
}

arena::Offset KindTable::constant_leaf(mlc_kind_t kind) {
    arena::Offset& leaf = constant_leaves_[kind - MLC_KIND_HOST];
    if (leaf == 0) {
        leaf = arena::take(sizeof(Leaf));
        if (leaf != 0) store_run<std::uint8_t>(*arena::at<Leaf>(leaf), entry_for(kind, kGrain));
    }
    return leaf;
}

// All zeros, or none.
arena::Offset KindTable::take_leaf() {
    static_assert(sizeof(Leaf) == kLeafBytes);
    if (leaves_in_use_ >= arena::capacity() / kShareOfArena / kLeafBytes) return 0;
    if (!leaf_slab.reserve(1)) return 0;
    ++leaves_in_use_;
    const arena::Offset leaf = leaf_slab.take();
    store_run<std::uint8_t>(std::span(*arena::at<Leaf>(leaf)).first(Slab::kLinkBytes), 0);
    return leaf;
}

bool KindTable::leaf_agrees(Range chunk) const {
    const Leaf& leaf = *arena::at<Leaf>(leaf_at(chunk.begin));
    bool agrees = true;
    std::ptrdiff_t entries = 0;
    std::size_t users = 0;
    records.for_each(chunk, [&](const Record& record) {
        const mlc_kind_t kind = record.allocation().kind;
        const Range piece = expressible(record.range()).clipped_to(chunk);
        if (!record.is_visible() || !fits_an_entry(kind) || piece.empty()) return;
        if (leaf[grain_index(piece.begin)].load() == 0) return;  // left out: the caller's check
        if (piece != chunk) ++users;
        for_each_piece(piece, kGrain, [&](Range grain) {
            agrees =
                agrees && leaf[grain_index(grain.begin)].load() == entry_for(kind, grain.length());
            ++entries;
        });
    });
    return agrees &&
           users == arena::at<Page>(page_at(chunk.begin))->users[chunk_index(chunk.begin)] &&
           entries ==
               std::ranges::count_if(leaf, [](const auto& entry) { return entry.load() != 0; });
}

bool KindTable::agrees_with_maps(Range range) const {
    range = range.clipped_to(kMappable);
    if (range.empty()) return true;
    range = {align_down(range.begin, kChunk), align_up(range.end, kChunk)};
    bool agrees = true;

    // Whatever the table says is true.
    for_each_piece(range, kPageSpan, [&](Range page) MLC_REQUIRES(state_lock) {
        if (page_at(page.begin) == 0) return;
        for_each_piece(page, kChunk, [&](Range chunk) MLC_REQUIRES(state_lock) {
            agrees = agrees && (leaf_at(chunk.begin) == 0 || leaf_agrees(chunk));
        });
    });
    if (incomplete_) return agrees;

    // It has left nothing out.
    records.for_each(range, [&](const Record& record) {
        if (!record.is_visible() || !fits_an_entry(record.allocation().kind)) return;
        for_each_piece(expressible(record.range()).clipped_to(range), kChunk, [&](Range piece) {
            const Leaf& leaf = *arena::at<Leaf>(leaf_at(piece.begin));
            agrees = agrees && leaf[grain_index(piece.begin)].load() != 0;
        });
    });
    return agrees;
}

}  // namespace mlc::cache
