#include "layout/layout.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "layout/sequence.hpp"

namespace mlc::layout {

Layout Layout::run(std::uint64_t length) {
    Layout layout;
    layout.inner_size_ = layout.size_ = length;
    layout.width_ = static_cast<std::int64_t>(length);
    return layout;
}

void Layout::release_list() {
    if (list_->references.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
    if (void* const copy = list_->copy.load()) list_->release_copy(copy);
    std::free(const_cast<Block*>(list_->blocks.data()));
    std::free(const_cast<BlockList*>(list_));
}

Layout Layout::shifted(std::int64_t distance) const {
    Layout layout = *this;
    if (size_ != 0) layout.offset_ = plus(offset_, distance);
    return layout;
}

Layout Layout::inner() const {
    Layout layout = *this;
    layout.level_count_ = 0;
    layout.size_ = inner_size_;
    layout.low_ = list_ != nullptr ? list_->low : 0;
    layout.width_ =
        list_ != nullptr ? list_->high - list_->low : static_cast<std::int64_t>(inner_size_);
    return layout;
}

bool Layout::repeat(Level level) {
    if (level.count == 1 || size_ == 0) return true;
    std::int64_t size = 0;
    std::int64_t reach = 0;
    if (__builtin_mul_overflow(size_, level.count, &size) ||
        __builtin_mul_overflow(level.stride, level.count - 1, &reach) ||
        (reach < 0 ? __builtin_sub_overflow(width_, reach, &width_)
                   : __builtin_add_overflow(width_, reach, &width_))) {
        return false;
    }
    low_ += std::min<std::int64_t>(reach, 0);

    Level* const outmost = level_count_ != 0 ? &levels_[level_count_ - 1] : nullptr;
    if (is_contiguous() && level.stride == static_cast<std::int64_t>(size_)) {
        inner_size_ = size;
    } else if (outmost != nullptr && level.stride == plus(0, outmost->count * outmost->stride)) {
        outmost->count *= level.count;
    } else {
        levels_[level_count_++] = level;
    }
    size_ = size;
    return true;
}

bool Layout::repeat(std::span<const Level> levels) {
    return std::ranges::all_of(levels, [this](Level level) { return repeat(level); });
}

std::optional<Layout> Layout::repeated(std::uint64_t count, std::int64_t stride) const {
    if (count == 0) return Layout{};
    std::optional<Layout> layout = count == 1 ? std::optional(*this) : with_free_level();
    if (layout && !layout->repeat({count, stride})) layout.reset();
    return layout;
}

std::optional<Layout> Layout::with_free_level() const {
    if (level_count_ < kMostLevels) return *this;
    Layout row = inner();
    Sequence sequence;
    if (!row.repeat(levels_[0]) || !sequence.add_runs(row)) return std::nullopt;
    std::optional<Layout> layout = sequence.take_list();
    if (layout && !layout->repeat(levels().subspan(1))) layout.reset();
    return layout;
}

unsigned Layout::alignment(Address base) const {
    std::uint64_t bits =
        16 | (base + offset_) | (list_ != nullptr ? list_->alignment : inner_size_);
    for (const Level& level : levels()) bits |= level.stride;
    return 1U << std::countr_zero(bits);
}

}  // namespace mlc::layout
