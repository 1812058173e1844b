#include "transfer/list_copy.hpp"

#include <bit>
#include <cstring>
#include <limits>
#include <utility>

#include "base/malloc_ptr.hpp"
#include "transfer/engines.hpp"

namespace mlc::transfer {
namespace {

using layout::Block, layout::BlockList;

constexpr std::uint64_t kMost32 = std::numeric_limits<std::uint32_t>::max();

struct ListCopy {
    const Gpu* gpu;
    Staging memory;
    ListCopy* next;
};

void release(void* copies) {
    for (auto* copy = static_cast<ListCopy*>(copies); copy != nullptr;) {
        ListCopy* const gone = std::exchange(copy, copy->next);
        gone->~ListCopy();
        std::free(gone);
    }
}

// How a list is written on the GPU: see kernel::Form.
struct Tables {
    explicit Tables(const BlockList& of)
        : list(of),
          count(of.blocks.size()),
          total(of.blocks.data()[count].packed),
          has_offsets(of.block_length != 0 &&
                      static_cast<std::uint64_t>(of.high - of.low) <= kMost32),
          guide_shift(std::bit_width(total) - std::bit_width(count)) {}

    std::size_t blocks_size() const { return count * sizeof(Block); }
    std::size_t hints() const { return (total >> guide_shift) + 2; }
    std::size_t size() const {
        return has_offsets ? count * sizeof(std::uint32_t)
                           : blocks_size() + hints() * sizeof(std::uint32_t);
    }

    void write(Address to) const {
        if (has_offsets) {
            auto* offset = static_cast<std::uint32_t*>(pointer_to(to));
            for (const Block& block : list.blocks) *offset++ = block.offset - list.low;
            return;
        }
        std::memcpy(pointer_to(to), list.blocks.data(), blocks_size());
        auto* const guide = static_cast<std::uint32_t*>(pointer_to(to + blocks_size()));
        for (std::size_t hint = 0, block = 0; hint < hints(); ++hint) {
            while (block + 1 < count && list.blocks[block + 1].packed <= hint << guide_shift)
                ++block;
            guide[hint] = block;
        }
    }

    const BlockList& list;
    std::size_t count;
    std::uint64_t total;
    bool has_offsets;
    unsigned guide_shift;
};

Address upload(Gpu& gpu, Lane& lane, const Tables& tables) {
    Staging memory = Staging::take(&gpu, Place::kDevice, tables.size());
    if (!memory) return 0;
    const MallocPtr<void> written(std::malloc(tables.size()));
    MallocPtr<void> room(std::malloc(sizeof(ListCopy)));
    if (!written || !room) return 0;
    tables.write(address_of(written.get()));
    Engines engines(lane);
    const bool is_queued = engines.copy_pageable(Direction::kUnpack, memory.address(),
                                                 address_of(written.get()), tables.size());
    if (!engines.wait() || !is_queued) return 0;

    auto* const copy = new (room.release()) ListCopy{&gpu, std::move(memory), nullptr};
    __atomic_store_n(&tables.list.release_copy, &release, __ATOMIC_RELAXED);
    void* first = nullptr;
    while (!tables.list.copy.compare_exchange_weak(first, copy)) {
        copy->next = static_cast<ListCopy*>(first);
    }
    return copy->memory.address();
}

}  // namespace

bool point_at_list(Gpu& gpu, Lane& lane, const BlockList& list, kernel::Move& move) {
    const Tables tables(list);
    if (tables.count > kMost32) return false;
    const auto* copy = static_cast<const ListCopy*>(list.copy.load());
    while (copy != nullptr && copy->gpu != &gpu) copy = copy->next;
    move.table = copy != nullptr ? copy->memory.address() : upload(gpu, lane, tables);
    move.form = tables.has_offsets ? kernel::Form::kOffsets : kernel::Form::kBlocks;
    move.guide = move.table + tables.blocks_size();
    move.guide_shift = tables.guide_shift;
    if (tables.has_offsets) move.spread += list.low;
    return move.table != 0;
}

}  // namespace mlc::transfer
