// Writes reports: when asked, and at exit if the settings say so.
#pragma once

#include "memlocus.h"
#include "report/process_info.hpp"

namespace mlc::report {

// Whether this call started a report or a timeline, as the settings ask. Only the first can.
bool start_as_configured();

// Writes the report that the settings ask for. A signal handler may call it, if the interrupted
// code does not hold the state lock.
void leave_report(Ending ending);

// Whether that goes to a file, and whether it is text for standard error.
bool has_report_file();
bool prints_text();

// For a rank that has had its say in the job's report.
void report_only_a_death();

mlc_status_t write(mlc_report_format_t format, int file);

}  // namespace mlc::report
