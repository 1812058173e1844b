// Which process a report is about.
#pragma once

#include <cstdint>
#include <optional>

#include "memlocus.h"

namespace mlc::report {

struct Ending {
    const char* how = "running";  // or "exit", "signal" or "mpi-abort"
    int signal = 0;
};

struct ProcessInfo {
    long pid;
    std::optional<long> rank;  // from the launcher's environment variables
    const char* host;
    const char* command;
    mlc_state_t state;
    Ending ending;

    const char* job;  // as the launcher names it on every node; or empty
    std::optional<std::uint64_t> job_on_node;
    std::int64_t started;  // in nanoseconds of the wall clock: the time of the first call here
    std::int64_t run_time;

    // Safe in a signal handler, after the first call.
    static ProcessInfo current(Ending ending = {});
};

// Every descendant of `memlocus run` inherits the settings, even a shell's small commands.
bool is_descendant();

// The launched process may be only a wrapper. It learns whether a descendant is the real rank.
void listen_for_descendants();
void tell_launched_process();
bool has_heard_from_descendant();

}  // namespace mlc::report
