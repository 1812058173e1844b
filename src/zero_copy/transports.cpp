#include "zero_copy/transports.hpp"

#include <array>
#include <atomic>
#include <string_view>

#include "base/range.hpp"
#include "base/strings.hpp"
#include "hook/elf_object.hpp"

namespace mlc::zero_copy {
namespace {

// By how their names begin, since a Python wheel adds a hash to each.
Transport transport_named(std::string_view path) {
    const std::string_view file = file_name(path);
    if (file.starts_with("libuct_cuda")) return Transport::kUcx;
    for (const char* name : {"mca_rcache_gpusm", "mca_rcache_rgpusm", "libmca_common_cuda"}) {
        if (file.starts_with(name)) return Transport::kOpenMpi;
    }
    return Transport::kNone;
}

// Each holds an address, and its transport in the two bits below.
constinit std::array<std::atomic<Address>, 251> known_callers{};

}  // namespace

Transport transport_at(const void* caller) {
    const Address address = address_of(caller);
    std::atomic<Address>& slot = known_callers[address % known_callers.size()];
    const Address known = slot.load(std::memory_order_relaxed);
    if (known >> 2 == address) return static_cast<Transport>(known & 3);

    Transport found = Transport::kNone;
    hook::for_each_object([&](const hook::Object& object, const char* path) {
        if (object.contains(caller)) found = transport_named(path);
    });
    slot.store(address << 2 | static_cast<Address>(found), std::memory_order_relaxed);
    return found;
}

}  // namespace mlc::zero_copy
