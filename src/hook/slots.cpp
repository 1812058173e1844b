#include "hook/slots.hpp"

#include "hook/writable_pages.hpp"

namespace mlc::hook {

std::optional<Text> store_in_slots(std::span<const SlotStore> stores) {
    WritablePages pages;
    for (const SlotStore& store : stores) {
        pages.add(Range::at(address_of(static_cast<void*>(store.slot)), sizeof *store.slot));
    }
    if (std::optional<Text> why_not = pages.open()) return why_not;
    for (const SlotStore& store : stores) {
        __atomic_store_n(store.slot, const_cast<void*>(store.value), __ATOMIC_SEQ_CST);
    }
    return std::nullopt;
}

}  // namespace mlc::hook
