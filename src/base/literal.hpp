#pragma once

#include <algorithm>
#include <cstddef>

namespace mlc {

// A string literal that can be a template argument.
template <std::size_t kLength>
struct Literal {
    consteval Literal(const char (&literal)[kLength]) {  // NOLINT(google-explicit-constructor)
        std::copy_n(literal, kLength, text);
    }
    char text[kLength]{};
};

}  // namespace mlc
