// Works out the findings from what was measured. docs/report.md gives the rules.
#pragma once

#include "report/report_data.hpp"

namespace mlc::report {

constexpr const char* kUseRouting = "drop --no-zero-copy (MEMLOCUS_ZERO_COPY=no)";

void diagnose(Report& report) MLC_REQUIRES(state_lock);

}  // namespace mlc::report
