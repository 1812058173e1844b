// Going through a layout's runs on the CPU.
#include <algorithm>
#include <cstring>

#include "layout/layout.hpp"

namespace mlc::layout {
namespace {

// Visits the first `length` bytes of the run or the list, which lies at `at`.
template <class Visit>
[[gnu::always_inline]] inline void walk_inner(const BlockList* list, Address at,
                                              std::uint64_t length, Visit& visit) {
    if (list == nullptr) return visit(at, length);
    for (const Block* block = list->blocks.data(); block->packed < length; ++block) {
        visit(at + block->offset, std::min(block[1].packed, length) - block->packed);
    }
}

template <class Visit>
void walk(const Layout& layout, Address base, std::uint64_t length, Visit visit) {
    length = std::min(length, layout.size());
    const BlockList* const list = layout.list();
    const std::uint64_t inner_size = layout.inner_size();
    const std::span<const Level> levels = layout.levels();
    const Level row = levels.empty() ? Level{1, 0} : levels[0];

    std::array<std::uint64_t, Layout::kMostLevels> indices{};
    Address row_start = base + layout.offset();
    while (length != 0) {
        Address at = row_start;
        for (std::uint64_t left = row.count; left != 0; --left, at += row.stride) {
            if (length <= inner_size) return walk_inner(list, at, length, visit);
            walk_inner(list, at, inner_size, visit);
            length -= inner_size;
        }
        for (std::size_t level = 1; level < levels.size(); ++level) {
            row_start += levels[level].stride;
            if (++indices[level] < levels[level].count) break;
            row_start -= levels[level].count * levels[level].stride;
            indices[level] = 0;
        }
    }
}

// For a length from kPiece to twice that.
template <std::size_t kPiece>
[[gnu::always_inline]] inline void copy_both_ends(Address to, Address from, std::uint64_t length) {
    std::memcpy(pointer_to(to), pointer_to(from), kPiece);
    if (length == kPiece) return;
    std::memcpy(pointer_to(to + length - kPiece), pointer_to(from + length - kPiece), kPiece);
}

// A call of memcpy would take several times as long as a short run does.
[[gnu::always_inline]] inline void copy_run(Address to, Address from, std::uint64_t length) {
    if (length > 32) {
        std::memcpy(pointer_to(to), pointer_to(from), length);
    } else if (length >= 16) {
        copy_both_ends<16>(to, from, length);
    } else if (length >= 8) {
        copy_both_ends<8>(to, from, length);
    } else if (length >= 4) {
        copy_both_ends<4>(to, from, length);
    } else if (length >= 2) {
        copy_both_ends<2>(to, from, length);
    } else {
        copy_both_ends<1>(to, from, 1);
    }
}

}  // namespace

void Layout::for_each_run(std::uint64_t length,
                          FunctionRef<void(std::int64_t, std::uint64_t)> visit) const {
    walk(*this, 0, length,
         [visit](Address at, std::uint64_t run) { visit(static_cast<std::int64_t>(at), run); });
}

void Layout::pack(Address base, void* packed, std::uint64_t length) const {
    walk(*this, base, length, [to = address_of(packed)](Address at, std::uint64_t run) mutable {
        copy_run(to, at, run);
        to += run;
    });
}

void Layout::unpack(const void* packed, std::uint64_t length, Address base) const {
    walk(*this, base, length, [from = address_of(packed)](Address at, std::uint64_t run) mutable {
        copy_run(at, from, run);
        from += run;
    });
}

}  // namespace mlc::layout
