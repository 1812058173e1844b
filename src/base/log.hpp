// One line per message, written with a single system call and no allocation, so it is safe inside a
// hook and lines of different ranks do not interleave.
#pragma once

#include <atomic>
#include <cstdarg>

#include "base/private.hpp"
#include "memlocus.h"

namespace mlc {

MLC_PRIVATE extern constinit std::atomic<mlc_log_level_t> log_level;

inline bool is_logged(mlc_log_level_t level) {
    return level <= log_level.load(std::memory_order_relaxed);
}

// From now on, lines go to a file of this process's own in the directory, and not to standard
// error. Call it once.
void log_to_directory(const char* directory);

// Control characters in the message are escaped: users' text cannot forge a line.
[[gnu::format(printf, 2, 3)]] MLC_PRIVATE void log(mlc_log_level_t level, const char* pattern, ...);
[[gnu::format(printf, 2, 0)]] void vlog(mlc_log_level_t level, const char* pattern,
                                        va_list arguments);

}  // namespace mlc

// For hooks and other quick paths: the arguments are evaluated only if the line will be written.
// `debug` shows each hooked call and each event, and `trace` each decision on the way.
#define MLC_DEBUG_LOG(...) MLC_LOG_RARELY(MLC_LOG_DEBUG, __VA_ARGS__)
#define MLC_TRACE_LOG(...) MLC_LOG_RARELY(MLC_LOG_TRACE, __VA_ARGS__)
#define MLC_LOG_RARELY(level, ...) \
    (__builtin_expect(::mlc::is_logged(level), 0) ? ::mlc::log(level, __VA_ARGS__) : void())
