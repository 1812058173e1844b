// The syntax of ucx.conf: a pure function over bytes, which knows no option by name.
#pragma once

#include <cstddef>
#include <string_view>

#include "base/function_ref.hpp"

namespace mlc::config {

inline constexpr std::size_t kMaxLineLength = 4096;

struct Line {
    enum class Kind { kSection, kAssignment, kMalformed, kTooLong };

    Kind kind;
    unsigned number;         // from 1
    std::string_view name;   // of a bad line, its first word
    std::string_view value;  // trimmed, with its quotes; of a bad line, all of it
};

// A # or ; with no blank before it may be part of a path or a name, so a line's value keeps it.
// This takes it for a comment, for a value that can hold neither.
std::string_view before_comment(std::string_view value);

// Visits each line that is neither blank nor a comment.
void for_each_line(std::string_view text, FunctionRef<void(const Line&)> visit);

}  // namespace mlc::config
