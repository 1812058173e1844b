// The MPI's and UCX's settings that a finding may blame, as far as the environment shows them.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <initializer_list>
#include <string_view>

namespace mlc::report {

inline bool is_set_to(const char* variable, std::string_view wanted) {
    const char* const value = std::getenv(variable);
    return value != nullptr && value == wanted;
}

// For a list of components in a variable, which a leading ^ negates.
inline bool leaves_out(const char* variable, std::initializer_list<std::string_view> names) {
    const char* const value = std::getenv(variable);
    std::string_view list = value != nullptr ? value : "";
    if (list.empty()) return false;
    const bool is_negated = list.starts_with('^');
    list.remove_prefix(is_negated ? 1 : 0);
    while (!list.empty()) {
        const std::string_view item(list.data(), std::min(list.find(','), list.size()));
        if (std::ranges::find(names, item) != names.end()) return is_negated;
        list.remove_prefix(std::min(item.size() + 1, list.size()));
    }
    return !is_negated;
}

}  // namespace mlc::report
