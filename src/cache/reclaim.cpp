#include "cache/reclaim.hpp"

namespace mlc::cache {

constinit Isolated<std::uint64_t> epoch;

void Slab::give(arena::Offset object) {
    link_of(object).store(free_);
    free_ = object;
    ++free_count_;
}

bool Slab::grow(std::size_t count) {
    while (free_count_ < count) {
        const arena::Offset object = arena::take(bytes_);
        if (object == 0) return false;
        give(object);
    }
    return true;
}

void Slab::recycle() {
    epoch.store(epoch.load() + 1);
    while (retired_count_ > 0) give(retired_[--retired_count_]);
}

}  // namespace mlc::cache
