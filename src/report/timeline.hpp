// Allocations and regions over time, in the Trace Event format that Perfetto opens.
#pragma once

namespace mlc::report {

// Once. `path` is absolute, and stays valid.
void start_timeline(const char* path);
void finish_timeline(bool keep_if_empty);

}  // namespace mlc::report
