#include "base/log.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <iterator>
#include <string_view>

#include "base/descriptor.hpp"
#include "base/environment.hpp"
#include "base/escape.hpp"
#include "base/harmless_write.hpp"
#include "base/os.hpp"
#include "base/own_path.hpp"
#include "base/text.hpp"

namespace mlc {
namespace {

constexpr const char* kLevelNames[] = {"fatal", "error", "warning", "diag",
                                       "info",  "debug", "trace"};

// Longer text is cut off. Both buffers are on the caller's stack, which may be small.
constexpr std::size_t kMaxMessageLength = 832;
constexpr std::size_t kMaxLineLength = 1280;  // after escaping

constinit Text origin;  // "HOST rank N "
constinit FilePath file_path{};
constinit std::atomic<bool> has_file{false};

// Read once: another thread may be changing the environment when a line is written.
[[gnu::constructor(101)]] void note_origin() {
    const os::KeepErrno keep_errno;
    char host[HOST_NAME_MAX + 1] = {};
    gethostname(host, HOST_NAME_MAX);
    const std::optional<long> rank = rank_from_launcher();
    origin = rank ? Text::format("%s rank %ld ", host, *rank) : Text::format("%s ", host);
}

// The file is not kept open, since the program may close any descriptor and reuse its number.
bool append_to_file(std::string_view line) {
    if (!has_file.load(std::memory_order_acquire)) return false;
    const Descriptor file(syscall(SYS_openat, AT_FDCWD, file_path.data(),
                                  O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666));
    return file && write_harmlessly(file.get(), line);
}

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
    if (!append_to_file({line, length}) && has_standard_error())
        write_harmlessly(STDERR_FILENO, {line, length});
}

}  // namespace

constinit std::atomic<mlc_log_level_t> log_level{MLC_LOG_WARN};

void log_to_directory(const char* directory) {
    has_file.store(make_own_path(directory, "log", file_path), std::memory_order_release);
}

void vlog(mlc_log_level_t level, const char* pattern, va_list arguments) {
    if (!is_logged(level)) return;
    if (static_cast<std::size_t>(level) >= std::size(kLevelNames)) return;
    const os::KeepErrno keep_errno;

    char message[kMaxMessageLength];
    const int prefix = std::snprintf(message, sizeof message, "%smemlocus[%d] %s: ", origin.c_str(),
                                     getpid(), kLevelNames[level]);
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
