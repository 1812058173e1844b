// What UCX is told when memlocus cannot give it every free event.
#pragma once

#include "adapter/ucx/instance.hpp"

namespace mlc::adapter::ucx {

// Makes UCX run without the caches that depend on free events, and ask the driver each time.
// Otherwise it would keep them on, although they get no events.
void refuse_events(Instance& ucx);

// Tells the user, once, if that takes away something that was asked for.
void explain_refusal(Instance& ucx, const char* cause);

}  // namespace mlc::adapter::ucx
