// Tests the adapter against whichever UCX the loader finds. UCX's state lasts as long as the
// process, so each fixture needs one to itself.
#pragma once

#include <dlfcn.h>

#include <array>
#include <stdexcept>

#include "adapter/ucx/abi.hpp"
#include "api/fixture.hpp"

// The adapter's, as UCX's own calls would bind.
extern "C" {
mlc::adapter::ucx::AddHandler ucm_set_event_handler;
mlc::adapter::ucx::Lookup ucs_memtype_cache_lookup;
mlc::adapter::ucx::Update ucs_memtype_cache_update;
mlc::adapter::ucx::Remove ucs_memtype_cache_remove;
}

namespace mlc::test {

using namespace adapter::ucx;

constexpr std::size_t kLarge = std::size_t{64} << 20;  // has a mapping to itself
constexpr int kTypeRocm = 3;

template <class Type>
Type* from_ucx(const char* name) {
    static void* const ucp = dlopen("libucp.so.0", RTLD_LAZY | RTLD_LOCAL);
    void* symbol = ucp != nullptr ? dlsym(ucp, name) : nullptr;
    if (symbol == nullptr) throw std::runtime_error(std::string("UCX lacks ") + name);
    return reinterpret_cast<Type*>(symbol);
}

// How many bytes of its answer a lookup writes.
inline std::size_t written(Lookup* lookup, DevicePointer address) {
    constexpr unsigned char kUntouched = 0xa5;
    alignas(MemoryInfo) std::array<unsigned char, 2 * sizeof(MemoryInfo)> bytes{};
    bytes.fill(kUntouched);
    EXPECT_EQ(lookup(as_pointer(address), 1, reinterpret_cast<MemoryInfo*>(bytes.data())), kOk);
    std::size_t length = bytes.size();
    while (length > 0 && bytes[length - 1] == kUntouched) --length;
    return length;
}

class Ucx : public Api {
  protected:
    // By this version's own name for it; "host" is a miss, and "refused" an error.
    static std::string type(Lookup* lookup, DevicePointer address, std::size_t size = 1) {
        MemoryInfo info{};
        const Status status = lookup(as_pointer(address), size, &info);
        if (status != kOk) return status == kNotFound ? "host" : "refused";
        return from_ucx<const char*>("ucs_memory_type_names")[info.type];
    }

    // What UCX does once it has asked the driver.
    static void learn(Update* update, DevicePointer base, std::size_t length,
                      int type = kTypeCuda) {
        update(as_pointer(base), length, type, kUnknownDevice, kRegistrable);
    }

    DevicePointer allocate_from_managed_pool() const {
        const tools::PoolProperties properties{.type = tools::kAllocationManaged};
        tools::Handle pool = nullptr;
        DevicePointer base = 0;
        cuda.cuMemPoolCreate(&pool, &properties);
        cuda.cuMemAllocFromPoolAsync(&base, 4096, pool, nullptr);
        return base;
    }

    // Subscribes permanently, as a registration cache does.
    static Status listen_for_frees() {
        const Callback hear = [](int /*type*/, Event* event, void* /*arg*/) {
            freed.emplace_back(tools::as_address(event->address), event->size);
        };
        return ucm_set_event_handler(kEventFree, 1000, hear, nullptr);
    }

    // Whether UCX still asks its modules to hook their runtimes.
    static bool modules_install_hooks() {
        static bool asked = false;
        static Installer module{[](int events) {
                                    asked |= (events & kEventFree) != 0;
                                    return kOk;
                                },
                                [](Handler* /*handler*/) {},
                                {}};
        Link* list = from_ucx<Link>("ucm_event_installer_list");
        module.link = {list->previous, list};
        list->previous = list->previous->next = &module.link;
        EXPECT_EQ(listen_for_frees(), kOk);
        return asked;
    }

    // UCX's own, which the adapter feeds, and the adapter's, which stand in front of them.
    Lookup* theirs = from_ucx<Lookup>("ucs_memtype_cache_lookup");
    Lookup* ours = ucs_memtype_cache_lookup;
    Update* their_update = from_ucx<Update>("ucs_memtype_cache_update");
    const DevicePointer host = tools::as_address(this);
    static inline std::vector<std::pair<DevicePointer, std::size_t>> freed;
};

}  // namespace mlc::test
