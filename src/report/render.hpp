// The two forms of a report. docs/report.md describes both.
#pragma once

#include "report/output_buffer.hpp"
#include "report/process_info.hpp"
#include "report/report_data.hpp"

namespace mlc::report {

// Such as "1.5 MiB".
std::array<char, 32> size_text(std::uint64_t bytes);

// Such as "1.5 ms".
std::array<char, 32> time_text(std::uint64_t nanoseconds);

void render_text(const ProcessInfo& process, const Report& data, OutputBuffer& out);
void render_json(const ProcessInfo& process, const Report& data, OutputBuffer& out);

}  // namespace mlc::report
