// base/escape.hpp, for those who have std::string.
#pragma once

#include <string>

#include "base/escape.hpp"

namespace mlc::tools {

inline std::string escaped(std::string_view bytes, decltype(escape::printable)& how) {
    std::string result;
    how(bytes, [&](std::string_view piece) { result += piece; });
    return result;
}

inline std::string printable(std::string_view bytes) { return escaped(bytes, escape::printable); }
inline std::string json_string(std::string_view bytes) {
    return escaped(bytes, escape::json_string);
}

}  // namespace mlc::tools
