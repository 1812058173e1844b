// The finding `cpu-access`.
#pragma once

#include "base/range.hpp"
#include "base/state_lock.hpp"

namespace mlc::report {

struct Fault {
    Address address = 0;
    Address instruction = 0;
};

// Adds the finding, from the handler of a fault on GPU memory. It does not call malloc.
void find_cpu_access(const Fault& fault) MLC_EXCLUDES(state_lock);

}  // namespace mlc::report
