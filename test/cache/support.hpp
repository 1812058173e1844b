// What the tests of the cache share.
#pragma once

#include <random>
#include <vector>

#include "cache/fast_path.hpp"
#include "cache/records.hpp"
#include "cache/territory.hpp"

namespace mlc::cache {

// Ranges of every scale, crowded around the boundaries of every level of the tree.
class Dice {
  public:
    explicit Dice(unsigned seed) : engine_(seed) {}

    Address below(Address limit) { return engine_() % limit; }
    Address address() {
        constexpr Address kCentres[] = {Address{5} << 32, 0x7f0000100000,
                                        kMappable.end - (1 << 24)};
        const Address reach = Address{1} << (4 + below(20));
        return kCentres[below(3)] - reach + below(2 * reach);
    }
    Range range(unsigned longest_shift) {
        const Address grain = Address{1} << below(13);
        const Address length = align_up(1 + below(Address{1} << below(longest_shift)), grain);
        return Range::at(align_down(address(), grain), length).clipped_to(kMappable);
    }
    std::vector<Address> probes(Range range) {
        return {range.begin - 1,
                range.begin,
                range.begin + below(range.length()),
                range.end - 1,
                std::min(range.end, kMappable.end - 1),
                address()};
    }

  private:
    std::mt19937_64 engine_;
};

inline void erase(Record& record) MLC_REQUIRES(state_lock) {
    records.unlink(record);
    Records::destroy(record);
}

// Trusts the one set of records and the one territory during a test, and empties them after it.
class CleanCache {
  public:
    CleanCache() {
        const Lock lock(state_lock);
        set_trust(Trust::kRecords);
    }
    ~CleanCache() {
        const Lock lock(state_lock);
        records.for_each(kMappable, [](Record& record) MLC_REQUIRES(state_lock) { erase(record); });
        territory.remove(kMappable);
    }
    CleanCache(const CleanCache&) = delete;
    CleanCache& operator=(const CleanCache&) = delete;
};

}  // namespace mlc::cache
