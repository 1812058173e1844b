#include "cache/territory.hpp"

namespace mlc::cache {

constinit Territory territory;

}  // namespace mlc::cache
