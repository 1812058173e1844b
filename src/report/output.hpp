// Writes reports: when asked, and at exit if the settings say so.
#pragma once

#include "memlocus.h"

namespace mlc::report {

// Whether this call started a report or a timeline, as the settings ask. Only the first can.
bool start_as_configured();

mlc_status_t write(mlc_report_format_t format, int file);

}  // namespace mlc::report
