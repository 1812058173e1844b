#pragma once

#include "base/os.hpp"

namespace mlc::cuda {

// Waits for a thread that needs the loader's lock. The caller may hold that lock, as a library's
// constructor does, so it gives up after about two seconds of sleep and returns false.
template <class Condition>
bool wait_for_a_while(const Condition& holds) {
    constexpr long kPatienceMicroseconds = 2'000'000;
    for (long waited = 0; !holds(); waited += os::kPauseMicroseconds) {
        if (waited >= kPatienceMicroseconds) return false;
        os::pause();
    }
    return true;
}

}  // namespace mlc::cuda
