#pragma once

#include <array>
#include <cstdlib>
#include <memory>
#include <new>
#include <type_traits>

namespace mlc {

// A growing array that needs no libstdc++, and no heap for its first items. If memory runs out, it
// stays as it was and says so.
template <class Item, std::size_t kInline = 0>
class SmallVector {
    static_assert(std::is_trivially_copyable_v<Item>);

  public:
    SmallVector() {}  // NOLINT(*-member-init,*-equals-default): the room is written before use
    ~SmallVector() { std::free(static_cast<void*>(heap_)); }
    SmallVector(const SmallVector&) = delete;
    SmallVector& operator=(const SmallVector&) = delete;

    [[nodiscard]] bool add(const Item& item) {
        if (size_ == capacity_ && !reserve(2 * size_ + 4)) return false;
        new (begin() + size_++) Item(item);
        return true;
    }

    // New items are value-initialised.
    [[nodiscard]] bool resize(std::size_t size) {
        if (!reserve(size)) return false;
        for (; size_ < size; ++size_) new (end()) Item{};
        size_ = size;
        return true;
    }

    [[nodiscard]] bool reserve(std::size_t capacity) {
        if (capacity <= capacity_) return true;
        // NOLINTNEXTLINE(bugprone-sizeof-expression): an item may be a pointer
        void* const grown = reallocarray(static_cast<void*>(heap_), capacity, sizeof(Item));
        if (grown == nullptr) return false;
        if (kInline != 0 && heap_ == nullptr) {
            std::uninitialized_copy_n(begin(), size_, static_cast<Item*>(grown));
        }
        heap_ = static_cast<Item*>(grown);
        capacity_ = capacity;
        return true;
    }

    void clear() { size_ = 0; }

    bool empty() const { return size_ == 0; }
    std::size_t size() const { return size_; }
    Item* begin() { return heap_ != nullptr ? heap_ : reinterpret_cast<Item*>(room_.data()); }
    const Item* begin() const { return const_cast<SmallVector*>(this)->begin(); }
    Item* end() { return begin() + size_; }
    const Item* end() const { return begin() + size_; }
    Item& operator[](std::size_t index) { return begin()[index]; }
    const Item& operator[](std::size_t index) const { return begin()[index]; }

  private:
    Item* heap_ = nullptr;
    std::size_t size_ = 0;
    std::size_t capacity_ = kInline;
    // NOLINTNEXTLINE(bugprone-sizeof-expression)
    alignas(Item) std::array<std::byte, kInline * sizeof(Item)> room_;
};

}  // namespace mlc
