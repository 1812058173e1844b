#pragma once

#include <algorithm>
#include <array>
#include <span>

namespace mlc {

template <class Item, std::size_t kLength>
class FixedVector {
  public:
    std::span<const Item> items() const { return std::span(items_).first(count_); }
    std::span<Item> items() { return std::span(items_).first(count_); }

    // Null when it is full.
    Item* add(const Item& item) { return count_ < kLength ? &(items_[count_++] = item) : nullptr; }

    // Keeps an order: the caller fills the place ahead of the first item that the new one
    // `precedes`. When it is full the last item goes, or the result is null.
    template <class Predicate>
    Item* make_room(const Predicate& precedes) {
        const std::size_t place = std::ranges::find_if(items(), precedes) - items().begin();
        if (place == kLength) return nullptr;
        count_ = std::min(count_ + 1, kLength);
        for (std::size_t at = count_ - 1; at > place; --at) items_[at] = items_[at - 1];
        return &items_[place];
    }

  private:
    std::array<Item, kLength> items_{};
    std::size_t count_ = 0;
};

}  // namespace mlc
