#include "stack/owner.hpp"

#include <array>
#include <atomic>

#include "hook/elf_object.hpp"

namespace mlc::stack {

Owner owner_of(Address code) {
    static constinit std::array<std::atomic<Address>, 4093> known{};  // addresses over owners
    std::atomic<Address>& slot = known[code % known.size()];
    const Address entry = slot.load(std::memory_order_relaxed);
    if (entry >> 3 == code) return static_cast<Owner>(entry & 7);

    Owner owner = Owner::kProgram;
    hook::for_each_object([&](const hook::Object& object, const char* path) {
        if (object.contains(pointer_to(code))) owner = owner_of_library(path);
    });
    slot.store(code << 3 | static_cast<Address>(owner), std::memory_order_relaxed);
    return owner;
}

}  // namespace mlc::stack
