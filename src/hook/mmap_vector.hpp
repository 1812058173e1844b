#pragma once

#include <sys/mman.h>

#include <cstring>
#include <new>
#include <type_traits>

#include "base/assert.hpp"
#include "base/os.hpp"

namespace mlc::hook {

// A growing array in pages of its own, so it can grow under the loader's lock, where malloc may not
// be called. If memory runs out, add() drops the item and complete() becomes false.
template <class Item>
class MmapVector {
    static_assert(std::is_trivially_copyable_v<Item>);

  public:
    MmapVector() = default;
    ~MmapVector() { release(); }
    MmapVector(const MmapVector&) = delete;
    MmapVector& operator=(const MmapVector&) = delete;

    bool add(const Item& item) {
        if (size_ == capacity_ && !grow()) {
            complete_ = false;
            return false;
        }
        new (items_ + size_++) Item(item);
        return true;
    }
    void clear() { size_ = 0; }

    bool complete() const { return complete_; }
    std::size_t size() const { return size_; }
    Item* begin() const { return items_; }
    Item* end() const { return items_ + size_; }
    Item& operator[](std::size_t index) const {
        MLC_ASSERT(index < size_);
        return items_[index];
    }

  private:
    static constexpr std::size_t kFirstCapacity = 128;

    bool grow() {
        const std::size_t capacity = std::max(kFirstCapacity, 2 * capacity_);
        void* const items = os::map(0, capacity * sizeof(Item), PROT_READ | PROT_WRITE);
        if (items == nullptr) return false;
        if (size_ != 0) std::memcpy(items, items_, size_ * sizeof(Item));
        release();
        items_ = static_cast<Item*>(items);
        capacity_ = capacity;
        return true;
    }

    void release() {
        if (items_ != nullptr) os::unmap(Range::at(address_of(items_), capacity_ * sizeof(Item)));
    }

    Item* items_ = nullptr;
    std::size_t size_ = 0;
    std::size_t capacity_ = 0;
    bool complete_ = true;
};

}  // namespace mlc::hook
