// One line per message on standard error, written with a single system call and no allocation, so
// it is safe inside a hook and lines of different ranks do not interleave.
#pragma once

#include <cstdarg>

#include "memlocus.h"

namespace mlc {

void set_log_level(mlc_log_level_t level);

// Control characters in the message are escaped: users' text cannot forge a line.
[[gnu::format(printf, 2, 3)]] void log(mlc_log_level_t level, const char* pattern, ...);
[[gnu::format(printf, 2, 0)]] void vlog(mlc_log_level_t level, const char* pattern,
                                        va_list arguments);

}  // namespace mlc
