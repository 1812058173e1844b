#include "adapter/ucx/layout.hpp"

#include <pthread.h>

#include <array>
#include <cstdint>
#include <string_view>

#include "hook/interpose/symbols.hpp"

namespace mlc::adapter::ucx {
namespace {

std::optional<int> find_unknown_type(void* ucs) {
    constexpr std::array<std::string_view, 3> kFirst{"host", "cuda", "cuda-managed"};
    const char* const* names = nullptr;
    if (!hook::bind(ucs, "ucs_memory_type_names", names)) return std::nullopt;
    for (std::size_t type = 0; names[type] != nullptr; ++type) {
        if (type < kFirst.size() && names[type] != kFirst[type]) break;
        if (names[type] == std::string_view("unknown")) return type;
    }
    return std::nullopt;
}

// ucs_memtype_cache_region_t
struct Region {
    std::uintptr_t start;
    std::uintptr_t end;
    Link link;
    int type;
    std::uint8_t device;
    std::uint8_t flags;
};

// A memtype cache of our own, which UCX's code works on: a lock, and then a page table. It never
// holds more than one aligned entry, for which the table needs no memory.
class ScratchCache {
  public:
    bool open(void* ucs) {
        struct Class {
            const char* name;
            std::size_t size;
        };
        const Class* type = nullptr;
        Status (*init_table)(void* table, void* allocate, void* release) = nullptr;
        if (!hook::bind(ucs, "ucs_memtype_cache_t_class", type) ||
            !hook::bind(ucs, "ucs_pgtable_init", init_table) ||
            !hook::bind(ucs, "ucs_pgtable_lookup", find_) ||
            !hook::bind(ucs, "ucs_memtype_cache_update_internal", update_)) {
            return false;
        }
        if (type->size == kSpinlockSize + kTableSize) {
            pthread_spin_init(reinterpret_cast<pthread_spinlock_t*>(bytes_.data()), 0);
        } else if (type->size != bytes_.size()) {
            return false;
        }
        table_ = &bytes_[type->size - kTableSize];
        return init_table(table_, nullptr, nullptr) == kOk;
    }

    // After the device come the attributes, and then the action: 0 sets, and 1 removes. So this
    // makes an entry only if there are exactly `attributes` attributes, each of which is then 1.
    std::optional<Region> try_entry(int attributes) {
        update(attributes == 0 ? 0 : 1, attributes == 1 ? 0 : 1);
        const Region* found = find_(table_, kAddress);
        if (found == nullptr) return std::nullopt;
        const Region region = *found;
        update(1, 1);
        return region;
    }

  private:
    static constexpr std::uintptr_t kAddress = 4096;
    static constexpr std::size_t kSpinlockSize = 8;
    static constexpr std::size_t kTableSize = 48;

    void update(long first, long second) {
        update_(bytes_.data(), kAddress, 16, kTypeCudaManaged, kUnknownDevice, first, second, 1, 1,
                1);
    }

    // Before 1.16 the lock is a read-write lock, which starts as zeros.
    alignas(pthread_rwlock_t) std::array<char, sizeof(pthread_rwlock_t) + kTableSize> bytes_{};
    void* table_ = nullptr;
    const Region* (*find_)(const void* table, std::uintptr_t address) = nullptr;
    void (*update_)(void* cache, std::uintptr_t address, std::size_t size, int type,
                    unsigned device, long, long, long, long, long) = nullptr;
};

}  // namespace

std::optional<Layout> probe_layout(void* ucs) {
    const std::optional<int> unknown_type = find_unknown_type(ucs);
    ScratchCache cache;
    if (!unknown_type || !cache.open(ucs)) return std::nullopt;
    if (cache.try_entry(0)) return Layout{*unknown_type, false};

    const std::optional<Region> region = cache.try_entry(1);
    if (!region || region->type != kTypeCudaManaged || region->device != kUnknownDevice ||
        region->flags != 1) {
        return std::nullopt;
    }
    return Layout{*unknown_type, true};
}

}  // namespace mlc::adapter::ucx
