// A hash set of non-null addresses, each with a length, for the holder of the lock alone. Its
// memory comes straight from the kernel.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "base/hash.hpp"
#include "base/range.hpp"

namespace mlc::cache {

class AddressSet {
  public:
    // False when memory runs out.
    [[nodiscard]] bool insert(Address address, std::size_t length = 1) {
        if (2 * count_ >= slots_.size() && !grow()) return false;
        Slot& slot = slots_[place_of(address)];
        if (slot.address == 0) ++count_;
        slot = {address, length};
        return true;
    }

    // Its length, or 0 if it was not there.
    std::size_t erase(Address address);

    // Whether the address lies within a member's length. It reads every slot.
    bool covers(Address address) const {
        return std::ranges::any_of(slots_, [&](const Slot& slot) {
            return slot.address != 0 && Range::at(slot.address, slot.length).contains(address);
        });
    }

    // Some member, or 0. Draining the set this way takes one pass.
    Address any();

  private:
    struct Slot {
        Address address;
        std::size_t length;
    };

    std::size_t home_of(Address address) const { return wrap(address * kGoldenRatio >> 32); }
    std::size_t wrap(std::size_t index) const { return index & (slots_.size() - 1); }

    // Where it is, or else the free slot where it belongs.
    std::size_t place_of(Address address) const {
        std::size_t index = home_of(address);
        while (slots_[index].address != 0 && slots_[index].address != address) {
            index = wrap(index + 1);
        }
        return index;
    }

    bool grow();

    std::span<Slot> slots_;
    std::size_t count_ = 0;
    std::size_t cursor_ = 0;
};

}  // namespace mlc::cache
