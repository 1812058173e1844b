// Works out the findings from what was collected. docs/report.md gives the rules.
#pragma once

#include "report/report_data.hpp"

namespace mlc::report {

void diagnose(ReportData& data);

}  // namespace mlc::report
