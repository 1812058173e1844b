#include "base/log.hpp"

#include <unistd.h>

#include <cstdio>
#include <iterator>
#include <string_view>

#include "base/os.hpp"

namespace mlc {
namespace {

constexpr const char* kLevelNames[] = {"fatal", "error", "warning", "diag",
                                       "info",  "debug", "trace"};
constexpr std::size_t kLongestMessage = 768;
constexpr std::size_t kEscapeLength = 4;  // \xNN

}  // namespace

constinit std::atomic<mlc_log_level_t> log_level{MLC_LOG_WARN};

void vlog(mlc_log_level_t level, const char* pattern, va_list arguments) {
    if (!is_logged(level)) return;
    if (static_cast<std::size_t>(level) >= std::size(kLevelNames)) return;
    const os::KeepErrno keep_errno;

    char message[kLongestMessage];
    std::vsnprintf(message, sizeof message, pattern, arguments);

    char line[64 + kLongestMessage * kEscapeLength];
    char* end = line + std::snprintf(line, 64, "memlocus[%d] %s: ", getpid(), kLevelNames[level]);
    for (const char character : std::string_view(message)) {
        const auto byte = static_cast<unsigned char>(character);
        if (byte < ' ' || byte == 0x7f) {
            end += std::snprintf(end, kEscapeLength + 1, "\\x%02x", byte);
        } else {
            *end++ = character;
        }
    }
    *end++ = '\n';
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line, end - line);
}

void log(mlc_log_level_t level, const char* pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    vlog(level, pattern, arguments);
    va_end(arguments);
}

}  // namespace mlc
