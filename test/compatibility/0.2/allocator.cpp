#include <memlocus.hpp>
#include <vector>

using PinnedVector = std::vector<float, memlocus::Allocator<float>>;

PinnedVector make_samples() {  // a CUDA context must be current
    const memlocus::Allocator<float> pinned{memlocus::Pool(MLC_KIND_PINNED)};
    return PinnedVector(1000, pinned);
}
