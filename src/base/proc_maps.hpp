// Reads /proc/self/maps without malloc.
#pragma once

#include <optional>
#include <string_view>

#include "base/function_ref.hpp"
#include "base/range.hpp"

namespace mlc {

struct Mapping {
    Range range;
    int protection = 0;  // PROT_* bits
    bool shared = false;
    std::string_view path;   // valid during the visit; empty for anonymous memory
    std::size_t offset = 0;  // in the file
};

// One line of the file, without its newline. Nothing if it is malformed.
std::optional<Mapping> parse_mapping(std::string_view line);

// Visits the lines of an open maps file. False if one is malformed or unfinished, or if memory ran
// out.
[[nodiscard]] bool read_mappings(int file, FunctionRef<void(const Mapping&)> visit);

// Visits the mappings in address order. False if the file could not be read to its end.
[[nodiscard]] bool for_each_mapping(FunctionRef<void(const Mapping&)> visit);

}  // namespace mlc
