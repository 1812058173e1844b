// Turns the JSON of one rank's report into a Rank.
#pragma once

#include <simdjson.h>

#include <stdexcept>

#include "tools/report/rank.hpp"

namespace mlc::tools::merged {

// Says why a file is no report that can be read.
struct Refusal : std::runtime_error {
    using runtime_error::runtime_error;
};

Rank parse_rank(simdjson::dom::element value, Sites& sites);

}  // namespace mlc::tools::merged
