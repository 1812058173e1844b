#pragma once

#include "memlocus.h"

namespace mlc::event {

// Calls a user's handler, and sees to it that the call returns. The frames above it are linked into
// shared lists, so unwinding past them would leave other threads waiting for ever. The thread
// cannot be cancelled meanwhile, and an exception ends the process with a message.
void call_handler(mlc_handler_t handler, const mlc_event_t& event, void* arg);

}  // namespace mlc::event
