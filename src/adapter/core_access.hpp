// How the adapters start memlocus, read its settings and write to its log and report.
#pragma once

#include <atomic>

#include "memlocus.h"

namespace mlc::adapter {

// Calls mlc_init, the first time. Another library's constructor may reach us before ours has run.
void start();

mlc_state_t state();

// Says in the log, and in the report, whether an adapter took effect and why.
struct Outcome {
    const char* adapter;
    bool in_effect;
    mlc_log_level_t level = MLC_LOG_INFO;
};
[[gnu::format(printf, 2, 3)]] void report_outcome(Outcome outcome, const char* pattern, ...);

// Whether a setting is anything except "no".
bool is_enabled(const char* setting);

// Whether MEMLOCUS_REPORT is on. Only the first call reads the setting.
bool is_reporting();

// The log level, as far as MLC_ADAPTER_LOG needs it. Set by start().
extern constinit std::atomic<mlc_log_level_t> log_level;

}  // namespace mlc::adapter

// For MLC_LOG_DEBUG and MLC_LOG_TRACE: costs one load unless the line is written. Even so, keep it
// off the path of host pointers.
#define MLC_ADAPTER_LOG(level, ...)                                                            \
    (__builtin_expect((level) <= ::mlc::adapter::log_level.load(std::memory_order_relaxed), 0) \
         ? mlc_log(level, __VA_ARGS__)                                                         \
         : void())
