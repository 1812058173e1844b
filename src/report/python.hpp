// The line that a Python program has reached. It uses the stable interface of Python 3.9 or later,
// where the process has that.
#pragma once

#include "base/function_ref.hpp"

namespace mlc::report {

struct ScriptLine {
    const char* file = nullptr;  // null if there is none
    const char* function = nullptr;
    int line = 0;
};

// Takes the loader's list lock.
void look_for_python();

// Gives the thread's innermost line outside installed packages, if it has any line. The texts last
// for the visit. It takes the interpreter's lock, so the thread must hold no other.
void with_python_line(FunctionRef<void(const ScriptLine&)> visit);

// For a thread that may hold locks. If it is the main one, Python calls `function` on it as soon as
// it is back in the script.
void call_from_python(int (*function)(void*), void* argument);

}  // namespace mlc::report
