#include "adapter/core_access.hpp"

#include <atomic>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <string_view>

#include "adapter/presence.hpp"
#include "base/assert.hpp"

namespace mlc::adapter {
namespace {

std::optional<std::string_view> value_of(std::string_view setting) {
    mlc_setting_t row{};
    row.struct_size = sizeof row;
    for (std::size_t i = 0; mlc_setting_get(i, &row) == MLC_OK; ++i) {
        if (row.name == setting) return row.value;
    }
    return std::nullopt;
}

}  // namespace

constinit std::atomic<mlc_log_level_t> log_level{MLC_LOG_INFO};

void start() {
    static constinit std::atomic<bool> started{false};
    if (started.load(std::memory_order_acquire)) return;
    mlc_init();
    const std::optional<std::string_view> level = value_of("UCX_MEM_LOG_LEVEL");
    if (level == "debug") log_level = MLC_LOG_DEBUG;
    if (level == "trace") log_level = MLC_LOG_TRACE;
    if (started.exchange(true)) mlc_finalize();
}

mlc_state_t state() {
    mlc_state_t current{};
    current.struct_size = sizeof current;
    mlc_state_get(&current);
    return current;
}

bool is_reporting() {
    static constinit std::atomic<int> known{-1};
    if (known.load(std::memory_order_relaxed) < 0) known = is_enabled("MEMLOCUS_REPORT") ? 1 : 0;
    return known.load(std::memory_order_relaxed) != 0;
}

void report_outcome(Outcome outcome, const char* pattern, ...) {
    char detail[256];
    va_list arguments;
    va_start(arguments, pattern);
    std::vsnprintf(detail, sizeof detail, pattern, arguments);
    va_end(arguments);
    mlc_log(outcome.level, "%s", detail);
    note_outcome(outcome.adapter);
    mlc_report_adapter(outcome.adapter, outcome.in_effect ? 1 : 0, detail);
}

bool is_enabled(const char* setting) { return value_of(setting).value_or("no") != "no"; }

}  // namespace mlc::adapter

// For the code of the lower layers that is linked into this library.
void mlc::assertion_failed(const char* condition, const char* file, int line) {
    mlc_log(MLC_LOG_FATAL, "%s:%d: assertion failed: %s", file, line, condition);
    std::abort();
}
