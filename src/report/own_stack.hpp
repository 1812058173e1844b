// A signal may arrive on a stack that has room for the program's handler, and not for a report.
#pragma once

#include "base/function_ref.hpp"

namespace mlc::report {

// One thread at a time, with every signal blocked. A backtrace still leads to the caller.
void call_on_own_stack(FunctionRef<void()> function);

}  // namespace mlc::report
