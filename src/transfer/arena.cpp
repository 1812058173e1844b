#include "transfer/arena.hpp"

#include <bit>
#include <utility>

#include "base/malloc_ptr.hpp"

namespace mlc::transfer {
namespace {

unsigned bin_of(std::size_t size) { return 63U - std::countl_zero(size | 1); }

}  // namespace

Arena::Block* Arena::take(std::size_t size) {
    constexpr int kMostTries = 8;  // in its own bin, where not every block is large enough
    const Lock lock(lock_);
    const unsigned bin = bin_of(size);
    Block* found = bins_[bin];
    for (int tries = 1; found != nullptr && found->range.length() < size; ++tries) {
        found = tries < kMostTries ? found->next : nullptr;
    }
    if (found == nullptr) {
        const std::uint64_t larger = filled_bins_ >> bin >> 1;
        if (larger == 0) return nullptr;
        found = bins_[bin + 1 + std::countr_zero(larger)];
    }
    remove_from_bin(*found);
    return cut(*found, size);
}

Arena::Block* Arena::take_from_new(Range slab, std::size_t size) {
    auto* const record = malloc_object<Slab>();
    const Lock lock(lock_);
    total_ += slab.length();
    if (record == nullptr) return nullptr;
    *record = {slab, slabs_.load()};
    slabs_.store(record);
    Block* const block = new_block();
    if (block == nullptr) return nullptr;
    *block = {.range = slab};
    return cut(*block, size);
}

void Arena::give_back(Block& block) {
    const Lock lock(lock_);
    if (block.above != nullptr && block.above->is_free) {
        remove_from_bin(*block.above);
        join_with_above(block);
    }
    Block* whole = &block;
    if (block.below != nullptr && block.below->is_free) {
        whole = block.below;
        remove_from_bin(*whole);
        join_with_above(*whole);
    }
    add_to_bin(*whole);
}

bool Arena::holds(Address address) const {
    for (const Slab* slab = slabs_.load(); slab != nullptr; slab = slab->next) {
        if (slab->range.contains(address)) return true;
    }
    return false;
}

Arena::Block* Arena::new_block() {
    return spare_ != nullptr ? std::exchange(spare_, spare_->next) : malloc_object<Block>();
}

Arena::Block* Arena::cut(Block& block, std::size_t size) {
    Block* const rest = block.range.length() > size ? new_block() : nullptr;
    if (rest == nullptr) return &block;
    *rest = {{block.range.begin + size, block.range.end}, &block, block.above};
    if (block.above != nullptr) block.above->below = rest;
    block.above = rest;
    block.range.end = rest->range.begin;
    add_to_bin(*rest);
    return &block;
}

void Arena::join_with_above(Block& block) {
    Block& gone = *block.above;
    block.range.end = gone.range.end;
    block.above = gone.above;
    if (gone.above != nullptr) gone.above->below = &block;
    gone.next = std::exchange(spare_, &gone);
}

void Arena::add_to_bin(Block& block) {
    const unsigned bin = bin_of(block.range.length());
    block.is_free = true;
    block.previous = nullptr;
    block.next = std::exchange(bins_[bin], &block);
    if (block.next != nullptr) block.next->previous = &block;
    filled_bins_ |= std::uint64_t{1} << bin;
}

void Arena::remove_from_bin(Block& block) {
    const unsigned bin = bin_of(block.range.length());
    block.is_free = false;
    (block.previous != nullptr ? block.previous->next : bins_[bin]) = block.next;
    if (block.next != nullptr) block.next->previous = block.previous;
    if (bins_[bin] == nullptr) filled_bins_ &= ~(std::uint64_t{1} << bin);
}

}  // namespace mlc::transfer
