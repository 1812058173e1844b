#include "cache/address_set.hpp"

#include <sys/mman.h>

#include "base/os.hpp"

namespace mlc::cache {

std::size_t AddressSet::erase(Address address) {
    if (count_ == 0) return 0;
    std::size_t hole = place_of(address);
    const Slot erased = slots_[hole];
    if (erased.address == 0) return 0;
    // Close the hole with whichever followers would otherwise be cut off from their homes.
    for (std::size_t next = wrap(hole + 1); slots_[next].address != 0; next = wrap(next + 1)) {
        if (wrap(next - home_of(slots_[next].address)) >= wrap(next - hole)) {
            slots_[hole] = slots_[next];
            hole = next;
        }
    }
    slots_[hole] = {};
    --count_;
    return erased.length;
}

Address AddressSet::any() {
    if (count_ == 0) return 0;
    while (slots_[cursor_].address == 0) cursor_ = wrap(cursor_ + 1);
    return slots_[cursor_].address;
}

bool AddressSet::grow() {
    constexpr std::size_t kFewestSlots = 512;
    const os::KeepErrno keep_errno;
    const std::span<Slot> old = slots_;
    const std::size_t size = std::max(kFewestSlots, 2 * old.size());
    void* memory = os::map(0, size * sizeof(Slot), PROT_READ | PROT_WRITE);
    if (memory == nullptr) return false;
    slots_ = {static_cast<Slot*>(memory), size};
    for (const Slot slot : old) {
        if (slot.address != 0) slots_[place_of(slot.address)] = slot;
    }
    if (!old.empty()) os::unmap(Range::at(address_of(old.data()), old.size_bytes()));
    return true;
}

}  // namespace mlc::cache
