#include "base/log.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <iterator>
#include <string_view>

#include "base/escape.hpp"
#include "base/harmless_write.hpp"
#include "base/os.hpp"

namespace mlc {
namespace {

constexpr const char* kLevelNames[] = {"fatal", "error", "warning", "diag",
                                       "info",  "debug", "trace"};

// Longer text is cut off. Both buffers are on the caller's stack, which may be small.
constexpr std::size_t kMaxMessageLength = 832;
constexpr std::size_t kMaxLineLength = 1280;  // after escaping

// Not inlined, so that its buffer and vsnprintf's are never on the stack together.
[[gnu::noinline]] void write_line(std::string_view message) {
    char line[kMaxLineLength + 1];
    std::size_t length = 0;
    bool is_full = false;
    escape::printable(message, [&](std::string_view piece) {
        is_full = is_full || length + piece.size() > kMaxLineLength;
        if (is_full) return;
        std::ranges::copy(piece, line + length);
        length += piece.size();
    });
    line[length++] = '\n';
    write_harmlessly(STDERR_FILENO, {line, length});
}

}  // namespace

constinit std::atomic<mlc_log_level_t> log_level{MLC_LOG_WARN};

void vlog(mlc_log_level_t level, const char* pattern, va_list arguments) {
    if (!is_logged(level)) return;
    if (static_cast<std::size_t>(level) >= std::size(kLevelNames)) return;
    const os::KeepErrno keep_errno;
    if (!has_standard_error()) return;

    char message[kMaxMessageLength];
    const int prefix =
        std::snprintf(message, sizeof message, "memlocus[%d] %s: ", getpid(), kLevelNames[level]);
    std::vsnprintf(message + prefix, sizeof message - prefix, pattern, arguments);
    write_line(message);
}

void log(mlc_log_level_t level, const char* pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    vlog(level, pattern, arguments);
    va_end(arguments);
}

}  // namespace mlc
