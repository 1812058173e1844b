// Where the bytes of a buffer lie, in the order in which they are sent: a flattened datatype.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>
#include <span>

#include "base/function_ref.hpp"
#include "base/range.hpp"

namespace mlc::layout {

// Offsets wrap round as addresses do.
constexpr std::int64_t plus(std::uint64_t offset, std::uint64_t distance) {
    return static_cast<std::int64_t>(offset + distance);
}
constexpr std::int64_t minus(std::uint64_t offset, std::uint64_t distance) {
    return static_cast<std::int64_t>(offset - distance);
}

// A run of bytes. It ends where the next block's `packed` begins.
struct Block {
    std::int64_t offset;
    std::uint64_t packed;  // the bytes of the blocks before it
};

// Repeats all that lies inside it.
struct Level {
    std::uint64_t count;
    std::int64_t stride;

    friend bool operator==(Level, Level) = default;
};

// Blocks that follow no stride. Layouts share it, and it never changes.
struct BlockList {
    std::span<const Block> blocks;  // and after them one more, whose `packed` is the total
    std::uint64_t block_length;     // if all have the same; or else 0
    std::uint64_t alignment;        // the largest power of two that divides each offset and length
    std::int64_t low;               // of the offsets
    std::int64_t high;              // of the ends

    // For whoever keeps a copy of the blocks, such as on a GPU. It is told when the list ends.
    mutable std::atomic<void*> copy{};
    mutable void (*release_copy)(void* copy) = nullptr;

    mutable std::atomic<std::uint64_t> references{1};
};

// One run of bytes, or a list of blocks, inside nested strides. Copying it is cheap.
class Layout {
  public:
    static constexpr std::size_t kMostLevels = 6;
    static constexpr std::size_t kMostBlocks = 1U << 25;  // in a list; levels have no such limit

    Layout() = default;  // of no bytes
    static Layout run(std::uint64_t length);

    Layout(const Layout& other) {
        copy_from(other);
        if (list_ != nullptr) list_->references.fetch_add(1, std::memory_order_relaxed);
    }
    Layout(Layout&& other) noexcept { take_from(other); }
    Layout& operator=(Layout other) noexcept {
        if (list_ != nullptr) release_list();
        take_from(other);
        return *this;
    }
    ~Layout() {
        if (list_ != nullptr) release_list();
    }

    Layout shifted(std::int64_t distance) const;

    // Takes constant time while a level is free. Nothing if memory runs out, or a size overflows.
    std::optional<Layout> repeated(std::uint64_t count, std::int64_t stride) const;

    // The same bytes. If all levels are taken, the inmost becomes a list.
    std::optional<Layout> with_free_level() const;

    std::uint64_t size() const { return size_; }
    bool is_contiguous() const { return level_count_ == 0 && list_ == nullptr; }

    // Whether they differ only by a shift. Equal lists that were made apart count as different.
    bool has_shape_of(const Layout& other) const {
        return inner_size_ == other.inner_size_ && list_ == other.list_ &&
               std::ranges::equal(levels(), other.levels());
    }

    // From its lowest byte to the end of its highest, in a buffer at `base`.
    Range span(Address base) const { return Range::at(base + offset_ + low_, width_); }

    // The largest power of two, up to 16, that divides base + offset(), each stride, and the offset
    // and length of each block.
    unsigned alignment(Address base) const;

    // Visits the runs of its first `length` bytes. The last may be cut short.
    void for_each_run(std::uint64_t length,
                      FunctionRef<void(std::int64_t offset, std::uint64_t length)> visit) const;

    // By the CPU: its first `length` bytes, in a buffer at `base`.
    void pack(Address base, void* packed, std::uint64_t length) const;
    void unpack(const void* packed, std::uint64_t length, Address base) const;

    // Byte i is at offset() + each level's index times its stride + the offset of byte
    // i % inner_size() in the run or the list.
    std::int64_t offset() const { return offset_; }
    std::uint64_t inner_size() const { return inner_size_; }
    const BlockList* list() const { return list_; }  // null for one run
    std::span<const Level> levels() const {
        return {levels_.data(), level_count_};
    }  // inmost first

  private:
    friend class Sequence;

    // These leave the count of the list's references alone.
    void copy_from(const Layout& other) {
        offset_ = other.offset_;
        inner_size_ = other.inner_size_;
        size_ = other.size_;
        low_ = other.low_;
        width_ = other.width_;
        list_ = other.list_;
        level_count_ = other.level_count_;
        levels_ = other.levels_;
    }
    void take_from(Layout& other) {
        copy_from(other);
        other.list_ = nullptr;
    }

    void release_list();
    Layout inner() const;  // without the levels

    // In place. They need a free level, and a count above zero. False if a size overflows.
    [[nodiscard]] bool repeat(Level level);
    [[nodiscard]] bool repeat(std::span<const Level> levels);

    std::int64_t offset_ = 0;  // of the byte that is sent first
    std::uint64_t inner_size_ = 0;
    std::uint64_t size_ = 0;
    std::int64_t low_ = 0;    // from there to the lowest byte
    std::int64_t width_ = 0;  // of the span
    const BlockList* list_ = nullptr;
    std::size_t level_count_ = 0;
    std::array<Level, kMostLevels> levels_{};
};

}  // namespace mlc::layout
