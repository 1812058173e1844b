#include "cache/territory.hpp"

#include "cache/host_map.hpp"

namespace mlc::cache {

constinit Territory territory;

bool Territory::add(Range range) {
    host_map.mark(range);
    if (map_.assign(range, Entry::labelled(1))) return true;
    host_map.refresh(range);
    return false;
}

void Territory::remove(Range range) {
    if (map_.assign(range, Entry())) host_map.refresh(range);
}

}  // namespace mlc::cache
