#pragma once

#include "base/os.hpp"

namespace mlc {

// Waits for a thread that may in turn be waiting for the caller: for the loader's lock, say, which
// a library's constructor holds. So it gives up once it has slept for the limit, and returns false.
template <class Condition>
bool wait_for_a_while(const Condition& holds, long limit_microseconds = 2'000'000) {
    for (long waited = 0; !holds(); waited += os::kPauseMicroseconds) {
        if (waited >= limit_microseconds) return false;
        os::pause();
    }
    return true;
}

}  // namespace mlc
