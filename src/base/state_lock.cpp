#include "base/state_lock.hpp"

#include "base/os.hpp"

namespace mlc {

alignas(64) constinit Mutex state_lock;

void let_others_run() {
    state_lock.unlock();
    os::pause();
    state_lock.lock();
}

}  // namespace mlc
