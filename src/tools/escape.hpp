// Paths and settings may hold any bytes. These make them safe to show.
#pragma once

#include <string>
#include <string_view>

namespace mlc::tools {

// For a terminal: control characters and bytes that are not UTF-8 become \xNN.
std::string printable(std::string_view bytes);

// A JSON string, with its quotes. Control characters become \uNNNN, and bytes that are not UTF-8
// become U+FFFD.
std::string json_string(std::string_view bytes);

}  // namespace mlc::tools
