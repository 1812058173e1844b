#include "report/output_buffer.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdarg>
#include <cstdlib>
#include <cstring>

#include "base/escape.hpp"
#include "base/log.hpp"
#include "base/os.hpp"

namespace mlc::report {

OutputBuffer::OutputBuffer() : stream_(open_memstream(&text_, &length_)) {}

OutputBuffer::~OutputBuffer() {
    if (stream_ != nullptr) std::fclose(stream_);
    std::free(text_);
}

void OutputBuffer::print(const char* pattern, ...) {
    if (stream_ == nullptr) return;
    va_list arguments;
    va_start(arguments, pattern);
    std::vfprintf(stream_, pattern, arguments);
    va_end(arguments);
}

void OutputBuffer::append(std::string_view text) {
    if (stream_ != nullptr) std::fwrite(text.data(), 1, text.size(), stream_);
}

void OutputBuffer::printable(std::string_view text) {
    escape::printable(text, [&](std::string_view piece) { append(piece); });
}

bool OutputBuffer::write_to(int file) {
    if (stream_ == nullptr || std::fflush(stream_) != 0 || std::ferror(stream_) != 0) return false;
    for (std::size_t done = 0; done < length_;) {
        const ssize_t written = ::write(file, text_ + done, length_ - done);
        if (written < 0 && errno != EINTR) return false;
        if (written > 0) done += written;
    }
    return true;
}

bool OutputBuffer::write_to(const char* path, int open_flags) {
    const int file = open(path, O_WRONLY | O_CLOEXEC | O_NOFOLLOW | open_flags, 0666);
    if (file < 0) return false;
    const bool written = write_to(file);
    const os::KeepErrno keep_errno;
    close(file);
    return written;
}

bool OutputBuffer::save_as(const char* path) {
    if (write_to(path, O_CREAT | O_TRUNC)) return true;
    log(MLC_LOG_WARN, "cannot write %s: %s", path, std::strerror(errno));
    return false;
}

}  // namespace mlc::report
