// Another thread's global capture makes CUDA refuse these calls, and MPICH then aborts. Stock makes
// none of them for managed memory, but does for the staging that takes its place.
#pragma once

#include "adapter/mpich/calls.hpp"
#include "base/literal.hpp"
#include "stream/context.hpp"

namespace mlc::adapter::mpich {

template <class Function, class... Arguments>
Result call_relaxed(const Function& function, Arguments... arguments) {
    if (!stream::bind_calls()) return function(arguments...);
    const stream::RelaxedCaptureMode relaxed;
    return function(arguments...);
}

template <Literal kName, class... Parameters>
hook::ImportPatch relax() {
    static constinit hook::Forward<Result(Parameters...)> original;
    return original.patch(
        kName.text, [](Parameters... arguments) { return call_relaxed(original, arguments...); });
}

}  // namespace mlc::adapter::mpich
