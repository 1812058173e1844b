// Works out the findings from what was collected. docs/report.md gives the rules.
#pragma once

#include "report/report_data.hpp"

namespace mlc::report {

void diagnose(ReportData& data);

// For a finding that routing would cure. Puts that cure first, if routing has been switched off.
void offer_routing(Finding& finding);

}  // namespace mlc::report
