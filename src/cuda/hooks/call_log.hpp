// The lines that show each hooked call at the log level `debug`.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <type_traits>

#include "cuda/abi.hpp"

namespace mlc::cuda {

// Nothing stands for a struct that is passed by value.
using LoggedArgument = std::optional<std::uint64_t>;

template <class Argument>
LoggedArgument to_logged(const Argument& argument) {
    if constexpr (std::is_pointer_v<Argument>) {
        return reinterpret_cast<std::uintptr_t>(argument);
    } else if constexpr (std::is_integral_v<Argument>) {
        return argument;
    } else {
        return std::nullopt;
    }
}

void log_call(const char* name, std::initializer_list<LoggedArgument> arguments);
void log_return(const char* name, Result result);

}  // namespace mlc::cuda
