#include "cache/host_map.hpp"

#include <cstddef>

#include "base/assert.hpp"
#include "cache/records.hpp"
#include "cache/runs.hpp"
#include "cache/territory.hpp"

namespace mlc::cache {
namespace {

constexpr std::uint64_t kAllBits = ~std::uint64_t{0};

// In the library's file, so every process on the node shares its pages.
constexpr auto kMarkedBitmap = [] {
    std::array<std::uint64_t, 8192> words{};
    words.fill(kAllBits);
    return words;
}();

Range granules_touching(Range range) {
    range = range.clipped_to(kMappable);
    if (range.empty()) return {};
    return {align_down(range.begin, HostMap::kGranule), align_up(range.end, HostMap::kGranule)};
}

// The bits of some granules that share a word.
std::uint64_t bits_of(Range piece) {
    const std::size_t count = piece.length() >> HostMap::kGranuleShift;
    return kAllBits >> (64 - count) << (piece.begin >> HostMap::kGranuleShift) % 64;
}

// Visits, in order, each run of granules in `rest` that has neither territory nor a record.
template <class Visitor>
void for_each_unused(Range rest, const Visitor& visit) MLC_REQUIRES(state_lock) {
    while (!rest.empty()) {
        const Address gap = territory.first_gap(rest);
        rest.begin = align_up(gap, HostMap::kGranule);
        if (rest.begin != gap || rest.empty()) continue;

        const Record* record = records.first_within(rest);
        Range used = record != nullptr ? record->range() : Range{rest.end, rest.end};
        if (const auto mapped = territory.map().first_value({rest.begin, used.begin})) {
            used = Range::at(mapped->address, 1);
        }
        const Range unused{rest.begin, align_down(used.begin, HostMap::kGranule)};
        if (!unused.empty()) visit(unused);
        rest.begin = align_up(used.end, HostMap::kGranule);
    }
}

}  // namespace

constinit HostMap host_map;

bool HostMap::is_host(Address address, std::size_t length) const {
    // Past this the maps, which skip empty space in larger steps, are as quick.
    constexpr std::size_t kLongestScan = 32 * kWordSpan;
    const Address limit = limit_.load();
    if (address >= limit || length > std::min(kLongestScan, limit - address)) return false;
    return all_are(granules_touching(Range::at(address, std::max<std::size_t>(length, 1))), false);
}

void HostMap::set_trusted(bool trusted) {
    // What the reader in memlocus.h relies on.
    static_assert(kBlock == 65536 && kRootShift == 32 && offsetof(HostMap, clear_) == 0);
    static_assert(offsetof(HostMap, limit_) == 8192 * sizeof(std::uint64_t));
    static_assert(offsetof(HostMap, cells_) == 8200 * sizeof(std::uint64_t));

    const Address limit = trusted ? kMappable.end : 0;
    if (limit_.load() != limit) limit_.store(limit);
}

void HostMap::mark(Range range) { fill(granules_touching(range), true); }

void HostMap::refresh(Range range) {
    for_each_unused(granules_touching(range),
                    [&](Range unused) MLC_REQUIRES(state_lock) { fill(unused, false); });
}

bool HostMap::agrees_with_maps(Range range) const {
    Range rest = granules_touching(range);
    bool agrees = true;
    for_each_unused(rest, [&](Range unused) MLC_REQUIRES(state_lock) {
        agrees = agrees && all_are({rest.begin, unused.begin}, true) &&
                 (overmarked_ || all_are(unused, false));
        rest.begin = unused.end;
    });
    return agrees && all_are(rest, true);
}

const void* HostMap::constant_bitmap(bool marked) const {
    static_assert(sizeof kMarkedBitmap == sizeof(Bitmap));
    return marked ? static_cast<const void*>(&kMarkedBitmap) : &clear_;
}

bool HostMap::all_are(Range range, bool marked) const {
    while (!range.empty()) {
        const Bitmap& bitmap = bitmap_at(range.begin);
        const bool uniform = &bitmap == constant_bitmap(marked);
        const Address span = uniform ? kCellSpan : kWordSpan;
        const Range piece = range.clipped_to(Range::at(align_down(range.begin, span), span));
        if (!uniform) {
            const std::uint64_t word = bitmap[word_index(piece.begin)].load();
            if (((marked ? ~word : word) & bits_of(piece)) != 0) return false;
        }
        range.begin = piece.end;
    }
    return true;
}

void HostMap::fill(Range range, bool marked) {
    MLC_ASSERT(range.begin % kGranule == 0 && range.end % kGranule == 0);
    for_each_piece(range, kCellSpan,
                   [&](Range piece) MLC_REQUIRES(state_lock) { fill_in_cell(piece, marked); });
}

void HostMap::fill_in_cell(Range range, bool marked) {
    Shared<Address>& cell = cells_[range.begin >> kRootShift];
    const auto link = [&](const void* to) { cell.store(address_of(to) - address_of(this)); };

    Bitmap* bitmap = &bitmap_at(range.begin);
    if (bitmap == constant_bitmap(marked)) return;
    if (bitmap == constant_bitmap(!marked)) {
        if (range.length() == kCellSpan) return link(constant_bitmap(marked));
        const arena::Offset own = arena::take(sizeof(Bitmap));
        if (own == 0) {
            overmarked_ = true;
            return link(constant_bitmap(true));
        }
        // It says what the constant one said before any reader can reach it.
        bitmap = arena::at<Bitmap>(own);
        if (!marked) store_run(std::span<Shared<std::uint64_t>>(*bitmap), kAllBits);
        link(bitmap);
    }

    // Most records lie in the territory. A needless store would evict the readers' copies.
    const auto fill_part_of_word = [&](Range piece) {
        Shared<std::uint64_t>& word = (*bitmap)[word_index(piece.begin)];
        const std::uint64_t before = word.load();
        const std::uint64_t after = marked ? before | bits_of(piece) : before & ~bits_of(piece);
        if (after != before) word.store(after);
    };
    const Range whole{align_up(range.begin, kWordSpan), align_down(range.end, kWordSpan)};
    if (whole.empty()) return for_each_piece(range, kWordSpan, fill_part_of_word);
    for_each_piece({range.begin, whole.begin}, kWordSpan, fill_part_of_word);
    for_each_piece({whole.end, range.end}, kWordSpan, fill_part_of_word);

    const auto words =
        std::span(*bitmap).subspan(word_index(whole.begin), whole.length() / kWordSpan);
    const std::uint64_t value = marked ? kAllBits : 0;
    store_run(words.subspan(run_length<std::uint64_t>(words, value)), value);
}

}  // namespace mlc::cache
