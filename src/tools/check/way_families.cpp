#include "tools/check/way_families.hpp"

namespace mlc::tools {

std::span<const Way> driver_ways() {
    static const std::vector<Way> all = [] {
        std::vector<Way> ways;
        for (auto family : {plain_ways, pool_ways, vmm_ways, graph_ways, variable_ways, import_ways,
                            teardown_ways}) {
            for (const Way& way : family()) ways.push_back(way);
        }
        return ways;
    }();
    return all;
}

}  // namespace mlc::tools
