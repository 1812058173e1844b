// Maps handles to objects. A handle's payload is a slot's index below the slot's generation.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "base/assert.hpp"
#include "base/handle.hpp"
#include "base/malloc_ptr.hpp"
#include "base/mutex.hpp"

namespace mlc::stream {

// Every call must pass the same mutex. It is no template parameter, because clang could not then
// check the locking.
template <class T, HandleType kType>
class HandleTable {
  public:
    // Zero if there is no memory.
    std::uint64_t add(T& object, Mutex& mutex) MLC_EXCLUDES(mutex) {
        for (std::uint32_t seen = 0;;) {
            {
                const Lock lock(mutex);
                if (first_free_ != count_) {
                    const std::uint32_t index = first_free_;
                    first_free_ = slots_[index].next_free;
                    slots_[index].object = &object;
                    return handle_at(index);
                }
                seen = count_;
            }
            if (!grow_to(std::max(2 * seen, kFirstCount), mutex)) return 0;
        }
    }

    T* find(std::uint64_t handle, [[maybe_unused]] Mutex& mutex) const MLC_REQUIRES(mutex) {
        const std::uint32_t index = index_in(handle);
        return index < count_ && handle_at(index) == handle ? slots_[index].object : nullptr;
    }

    // `handle` must be valid.
    void remove(std::uint64_t handle, [[maybe_unused]] Mutex& mutex) MLC_REQUIRES(mutex) {
        MLC_ASSERT(find(handle, mutex) != nullptr);
        const std::uint32_t index = index_in(handle);
        Slot& slot = slots_[index];
        slot.object = nullptr;
        // A slot that has run out of generations is not used again.
        if (++slot.generation != kGenerations) slot.next_free = std::exchange(first_free_, index);
    }

  private:
    static constexpr std::uint32_t kFirstCount = 64;
    static constexpr std::uint32_t kGenerations = 1U << (kHandlePayloadBits - 32);

    // The list of free slots ends at index count_, so growing the table appends the new slots to
    // it.
    struct Slot {
        T* object = nullptr;
        std::uint32_t generation = 1;
        std::uint32_t next_free = 0;
    };

    static std::uint32_t index_in(std::uint64_t handle) {
        return static_cast<std::uint32_t>(handle >> kHandleTypeBits);
    }

    std::uint64_t handle_at(std::uint32_t index) const {
        return make_handle(kType, std::uint64_t{slots_[index].generation} << 32 | index);
    }

    bool grow_to(std::uint32_t count, Mutex& mutex) MLC_EXCLUDES(mutex) {
        MallocPtr<Slot> created(malloc_array<Slot>(count));
        if (!created) return false;
        for (std::uint32_t i = 0; i < count; ++i) created.get()[i].next_free = i + 1;
        const Lock lock(mutex);
        if (count <= count_) return true;
        std::copy_n(slots_, count_, created.get());
        Slot* const old = std::exchange(slots_, created.release());
        created.reset(old);
        count_ = count;
        return true;
    }

    Slot* slots_ = nullptr;
    std::uint32_t count_ = 0;
    std::uint32_t first_free_ = 0;
};

}  // namespace mlc::stream
