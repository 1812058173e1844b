// Calls, allocations and regions over time, in the Trace Event format that Perfetto opens.
#pragma once

#include <cstdint>

namespace mlc::report {

struct Copy;

// Of the calling thread, in nanoseconds of the monotonic clock.
struct Stretch {
    const char* name;
    const char* category;
    std::int64_t start;
    std::int64_t duration;
};

// Once. `path` is absolute, and stays valid.
void start_timeline(const char* path);
bool has_timeline();
void add_to_timeline(const Copy& copy);  // if there is one
void add_to_timeline(const Stretch& stretch);
void finish_timeline();

}  // namespace mlc::report
