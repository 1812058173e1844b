// How the adapters start memlocus, read its settings and write to its log and report.
#pragma once

#include "memlocus.h"

namespace mlc::adapter {

// Calls mlc_init, the first time. Another library's constructor may reach us before ours has run.
void start();

mlc_state_t state();

// Says in the log, and in the report, what became of an adapter.
struct Outcome {
    const char* adapter;
    bool in_effect;
    mlc_log_level_t level = MLC_LOG_INFO;
};
[[gnu::format(printf, 2, 3)]] void report_outcome(Outcome outcome, const char* pattern, ...);

// Whether a setting is anything but "no".
bool is_enabled(const char* setting);

}  // namespace mlc::adapter
