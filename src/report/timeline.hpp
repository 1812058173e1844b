// Allocations and regions over time, in the Trace Event format that Perfetto opens.
#pragma once

namespace mlc::report {

struct Copy;

// Once. `path` is absolute, and stays valid.
void start_timeline(const char* path);
void add_to_timeline(const Copy& copy);  // if there is one
void finish_timeline(bool keep_if_empty);

}  // namespace mlc::report
