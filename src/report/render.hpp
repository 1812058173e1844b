// The two forms of a report. docs/report.md describes both.
#pragma once

#include <optional>

#include "report/output_buffer.hpp"
#include "report/report_data.hpp"

namespace mlc::report {

struct ProcessInfo {
    long pid;
    std::optional<long> rank;  // from the launcher's environment variables
    mlc_state_t state;

    static ProcessInfo current();
};

void render_text(const ProcessInfo& process, const ReportData& data, OutputBuffer& out);
void render_json(const ProcessInfo& process, const ReportData& data, OutputBuffer& out);

}  // namespace mlc::report
