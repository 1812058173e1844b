#include <memlocus.hpp>
#include <vector>

const memlocus::Allocator<float> pinned{memlocus::Pool(MLC_KIND_PINNED)};
std::vector<float, memlocus::Allocator<float>> samples(1000, pinned);
