#include "base/state_lock.hpp"

namespace mlc {

alignas(64) constinit Mutex state_lock;

}  // namespace mlc
