#pragma once

#include <utility>

#include "base/mutex.hpp"

namespace mlc {

// A callable that is borrowed for the length of a call: std::function without the heap.
// Which locks it requires is erased with its type, so the analysis cannot follow the call.
template <class Signature>
class FunctionRef;

template <class Result, class... Arguments>
class FunctionRef<Result(Arguments...)> {
  public:
    template <class Callable>
    FunctionRef(const Callable& callable)  // NOLINT(google-explicit-constructor)
        : callable_(&callable), call_(call<Callable>) {}

    Result operator()(Arguments... arguments) const {
        return call_(callable_, std::forward<Arguments>(arguments)...);
    }

  private:
    template <class Callable>
    static Result call(const void* erased, Arguments... arguments) MLC_UNANALYSED {
        return (*static_cast<const Callable*>(erased))(std::forward<Arguments>(arguments)...);
    }

    const void* callable_;
    Result (*call_)(const void*, Arguments...);
};

}  // namespace mlc
