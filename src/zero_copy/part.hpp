// A part of zero-copy, and how it says whether it is in effect.
#pragma once

#include <optional>

#include "base/text.hpp"
#include "cuda/driver.hpp"

namespace mlc::zero_copy {

struct Part {
    const char* name;    // in the report
    const char* effect;  // what it does, as a clause
    // Returns why it cannot start, and has then changed nothing.
    std::optional<Text> (*start)(const cuda::Driver& cuda);
};

// To the log and the report. A later call replaces what an earlier one told the report.
void report_on(const Part& part);
void report_off(const Part& part, const Text& reason);

}  // namespace mlc::zero_copy
