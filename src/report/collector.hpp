// Collects the report's data through an ordinary subscription. Until it starts it costs nothing.
#pragma once

#include "report/report_data.hpp"

namespace mlc::report {

[[nodiscard]] mlc_status_t start_collecting();
bool is_collecting();

// Adapters decide early, so this is kept whether or not collecting has started.
void record_adapter(const char* name, bool in_effect, const Text& detail);

// The same for a part of zero-copy. That takes effect in a shell too, so it is no reason to report.
void record_part(const char* name, bool in_effect, const Text& detail);

// For memory that goes zero-copy although its route says otherwise.
void exempt_transfers(bool (*goes_zero_copy)(Address));
bool is_exempt(Address address);

// Of the innermost region that holds the range; or empty.
Name region_name_at(Range range);

void record_transfer(Range range, std::uint32_t paths);

// Whether there has been any allocation, region or adapter that took effect.
bool has_anything_to_report();

void copy_data(ReportData& copy);

}  // namespace mlc::report
