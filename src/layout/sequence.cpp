#include "layout/sequence.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <limits>
#include <new>
#include <utility>

namespace mlc::layout {
namespace {

constexpr std::uint64_t kMostBytes = std::numeric_limits<std::int64_t>::max();

std::uint64_t length_of(const Block* block) { return block[1].packed - block->packed; }

std::uint64_t runs_in(const Layout& layout) {
    std::uint64_t runs = layout.list() != nullptr ? layout.list()->blocks.size() : 1;
    for (const Level& level : layout.levels()) runs *= level.count;
    return runs;
}

// How often `layout` repeats what lies inside `levels`, at `stride`; 0 if it is something else.
std::uint64_t repeats_in(const Layout& layout, std::span<const Level> levels, std::int64_t stride) {
    const std::span<const Level> own = layout.levels();
    if (own.size() < levels.size() || !std::ranges::equal(own.first(levels.size()), levels)) {
        return 0;
    }
    if (own.size() == levels.size()) return 1;
    return own.size() == levels.size() + 1 && own.back().stride == stride ? own.back().count : 0;
}

}  // namespace

Sequence::~Sequence() { std::free(blocks_); }

bool Sequence::add(const Layout& piece, std::int64_t offset) {
    if (failed_ || piece.size() == 0) return !failed_;
    if (count_ == 0) {
        if (regular_.size() == 0) {
            regular_ = piece.shifted(offset);
            return true;
        }
        if (extend_regular(piece, plus(piece.offset(), offset))) return !failed_;
        failed_ = !add_runs(std::exchange(regular_, {}));
    }
    failed_ = failed_ || !add_runs(piece, offset);
    return !failed_;
}

// True if the piece, whose first byte is at `start`, goes on in the way of those before it.
bool Sequence::extend_regular(const Layout& piece, std::int64_t start) {
    const std::int64_t distance = minus(start, regular_.offset());
    if (regular_.is_contiguous() && piece.is_contiguous() &&
        distance == static_cast<std::int64_t>(regular_.size())) {
        failed_ = piece.size() > kMostBytes - regular_.size();
        regular_ = Layout::run(regular_.size() + piece.size()).shifted(regular_.offset());
        return true;
    }
    if (piece.list() != regular_.list() || piece.inner_size() != regular_.inner_size())
        return false;

    const auto extends = [&](std::span<const Level> inside, std::int64_t stride) {
        const std::uint64_t before = repeats_in(regular_, inside, stride);
        const std::uint64_t added = repeats_in(piece, inside, stride);
        if (before == 0 || added == 0 || distance != plus(0, before * stride)) return false;
        Layout joined = regular_.inner();
        failed_ = !joined.repeat(inside) || !joined.repeat({before + added, stride});
        regular_ = std::move(joined);
        return true;
    };
    const std::span<const Level> levels = regular_.levels();
    return (!levels.empty() && extends(levels.first(levels.size() - 1), levels.back().stride)) ||
           (levels.size() < Layout::kMostLevels && extends(levels, distance));
}

bool Sequence::add_runs(const Layout& piece, std::int64_t offset) {
    const std::uint64_t runs = runs_in(piece);
    const std::uint64_t total = count_ != 0 ? blocks_[count_].packed : 0;
    if (runs > Layout::kMostBlocks - count_ || piece.size() > kMostBytes - total) return false;
    if (count_ + runs >= capacity_) {
        const std::size_t capacity = std::max(count_ + runs + 8, 2 * capacity_);
        void* const grown = reallocarray(blocks_, capacity, sizeof(Block));
        if (grown == nullptr) return false;
        blocks_ = static_cast<Block*>(grown);
        blocks_[count_].packed = total;
        capacity_ = capacity;
    }
    if (piece.is_contiguous()) {
        add_run(plus(piece.offset(), offset), piece.size());
    } else {
        piece.for_each_run(piece.size(), [&](std::int64_t start, std::uint64_t length) {
            add_run(plus(start, offset), length);
        });
    }
    return true;
}

void Sequence::add_run(std::int64_t offset, std::uint64_t length) {
    Block* const end = blocks_ + count_;
    if (count_ != 0 && offset == plus(end[-1].offset, length_of(end - 1))) {
        end->packed += length;
        return;
    }
    end->offset = offset;
    end[1] = {0, end->packed + length};
    ++count_;
}

// Whether each block is the one `period` before it, moved by the same distance.
bool Sequence::has_period(std::size_t period) const {
    const std::int64_t stride = minus(blocks_[period].offset, blocks_[0].offset);
    for (const Block* block = blocks_; block + period != blocks_ + count_; ++block) {
        if (block[period].offset != plus(block->offset, stride) ||
            length_of(block + period) != length_of(block)) {
            return false;
        }
    }
    return true;
}

// If the list repeats, cuts it down to its shortest period. Periods that divide the list are
// multiples of the shortest, so it is enough to try one prime factor at a time.
std::optional<Level> Sequence::take_outmost_level() {
    std::size_t period = count_;
    std::size_t rest = count_;
    for (std::size_t factor = 2; rest > 1; ++factor) {
        if (factor * factor > rest) factor = rest;
        for (bool repeats = true; rest % factor == 0; rest /= factor) {
            repeats = repeats && has_period(period / factor);
            if (repeats) period /= factor;
        }
    }
    if (period == count_) return std::nullopt;
    const Level level{count_ / period, minus(blocks_[period].offset, blocks_[0].offset)};
    count_ = period;
    return level;
}

std::optional<Layout> Sequence::take_list() {
    const std::int64_t start = blocks_[0].offset;
    Layout layout = Layout::run(blocks_[count_].packed).shifted(start);
    if (count_ == 1) return layout;

    std::uint64_t block_length = length_of(blocks_);
    std::uint64_t bits = 0;
    std::int64_t low = 0;
    std::int64_t high = 0;
    for (Block& block : std::span(blocks_, count_)) {
        const std::uint64_t length = length_of(&block);
        block.offset = minus(block.offset, start);
        std::int64_t end = 0;
        if (__builtin_add_overflow(block.offset, length, &end)) return std::nullopt;
        if (length != block_length) block_length = 0;
        bits |= block.offset | length;
        low = std::min(low, block.offset);
        high = std::max(high, end);
    }
    if (__builtin_sub_overflow(high, low, &layout.width_)) return std::nullopt;
    layout.low_ = low;

    void* const room = std::malloc(sizeof(BlockList));
    if (room == nullptr) return std::nullopt;
    if (void* const shrunk = reallocarray(blocks_, count_ + 1, sizeof(Block))) {
        blocks_ = static_cast<Block*>(shrunk);
    }
    layout.list_ = new (room) BlockList{
        .blocks = {std::exchange(blocks_, nullptr), std::exchange(count_, 0)},
        .block_length = block_length,
        .alignment = std::uint64_t{1} << std::countr_zero(bits),
        .low = low,
        .high = high,
    };
    return layout;
}

std::optional<Layout> Sequence::finish() {
    if (failed_) return std::nullopt;
    if (count_ == 0) return std::move(regular_);

    std::array<Level, Layout::kMostLevels - 1> levels{};
    std::size_t inmost = levels.size();
    while (inmost != 0) {
        const std::optional<Level> level = take_outmost_level();
        if (!level) break;
        levels[--inmost] = *level;
    }
    std::optional<Layout> layout = take_list();
    if (layout && !layout->repeat(std::span(levels).subspan(inmost))) layout.reset();
    return layout;
}

}  // namespace mlc::layout
