// What a launcher tells a process in its variables.
#pragma once

#include <optional>

namespace mlc {

// The variable's value, if that is a whole number and not negative.
std::optional<long> number_in(const char* variable);

std::optional<long> rank_from_launcher();

}  // namespace mlc
