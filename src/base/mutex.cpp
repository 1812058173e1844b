#include "base/mutex.hpp"

#include "base/os.hpp"

namespace mlc {

void Mutex::wait_and_lock() {
    // Longer than a section lasts. Beyond that its holder has lost the processor, perhaps to us.
    constexpr int kPollsBeforeSleeping = 4000;
    for (int polls = 0; held_.load(std::memory_order_relaxed) ||
                        held_.exchange(true, std::memory_order_acquire);) {
        if (polls < kPollsBeforeSleeping) {
            ++polls;
        } else {
            os::pause();
        }
    }
}

}  // namespace mlc
