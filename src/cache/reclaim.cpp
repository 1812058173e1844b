#include "cache/reclaim.hpp"

#include <algorithm>

namespace mlc::cache {

constexpr std::size_t kRunBytes = 16384;

constinit Isolated<std::uint64_t> epoch;

void Slab::give(arena::Offset object) {
    link_of(object).store(free_);
    free_ = object;
    ++free_count_;
}

bool Slab::grow(std::size_t count) {
    // In runs, so that what lookups read is not spread thinly over pages that they do not.
    const std::size_t run = std::max<std::size_t>(kRunBytes / bytes_, 1);
    while (free_count_ < count) {
        const arena::Offset first = arena::take(run * bytes_);
        if (first == 0) return false;
        for (std::size_t i = run; i-- > 0;) give(first + i * bytes_);
    }
    return true;
}

void Slab::recycle() {
    epoch.store(epoch.load() + 1);
    while (retired_count_ > 0) give(retired_[--retired_count_]);
}

}  // namespace mlc::cache
