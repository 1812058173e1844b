#include "report/output_buffer.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cerrno>
#include <climits>
#include <cstdarg>
#include <cstring>

#include "base/descriptor.hpp"
#include "base/escape.hpp"
#include "base/harmless_write.hpp"
#include "base/log.hpp"
#include "base/os.hpp"

namespace mlc::report {

const char* describe_error(int number) {
#if __GLIBC_PREREQ(2, 32)
    if (const char* text = strerrordesc_np(number)) return text;  // strerror may load a catalogue
#endif
    return std::strerror(number);
}

OutputBuffer::~OutputBuffer() {
    if (text_ != first_.data()) os::unmap(Range::at(address_of(text_), capacity_));
}

bool OutputBuffer::make_room(std::size_t more) {
    if (!is_whole_ || length_ + more <= capacity_) return is_whole_;
    const std::size_t capacity = align_up(4 * (length_ + more), os::page_size());
    auto* text = static_cast<char*>(os::map(0, capacity, PROT_READ | PROT_WRITE));
    is_whole_ = text != nullptr;
    if (text == nullptr) return false;
    std::memcpy(text, text_, length_);
    if (text_ != first_.data()) os::unmap(Range::at(address_of(text_), capacity_));
    text_ = text;
    capacity_ = capacity;
    return true;
}

void OutputBuffer::print(const char* pattern, ...) {
    for (std::size_t needed = 1; make_room(needed);) {
        va_list arguments;
        va_start(arguments, pattern);
        const int length = std::vsnprintf(text_ + length_, capacity_ - length_, pattern, arguments);
        va_end(arguments);
        if (length < 0) return;
        needed = static_cast<std::size_t>(length) + 1;
        if (length_ + needed > capacity_) continue;
        length_ += length;
        return;
    }
}

void OutputBuffer::append(std::string_view text) {
    if (text.empty() || !make_room(text.size())) return;
    std::memcpy(text_ + length_, text.data(), text.size());
    length_ += text.size();
}

void OutputBuffer::printable(std::string_view text) {
    escape::printable(text, [&](std::string_view piece) { append(piece); });
}

bool OutputBuffer::write_to(int file) {
    if (!is_whole_) errno = ENOMEM;
    return is_whole_ && write_harmlessly(file, {text_, length_});
}

bool OutputBuffer::write_to(const char* path, int open_flags) {
    const long flags = O_WRONLY | O_CLOEXEC | O_NOFOLLOW | open_flags;
    const Descriptor file(syscall(SYS_openat, long{AT_FDCWD}, path, flags, 0666L));
    return file && write_to(file.get());
}

void OutputBuffer::write_to_standard_error() {
    struct stat status {};
    if (!is_whole_ || !has_standard_error() || fstat(STDERR_FILENO, &status) != 0) return;
    // A pipe that is ready takes this much. A file gets one piece, since ranks may share it.
    const std::size_t piece = S_ISREG(status.st_mode) ? length_ : PIPE_BUF;
    const auto has_room = [] {
        pollfd error{STDERR_FILENO, POLLOUT, 0};
        timespec patience{2, 0};
        return syscall(SYS_ppoll, &error, 1L, &patience, nullptr, 0L) ==
               1;  // no cancellation point
    };
    for (std::size_t at = 0; at < length_ && has_room(); at += piece) {
        if (!write_harmlessly(STDERR_FILENO, {text_ + at, std::min(piece, length_ - at)})) return;
    }
}

bool OutputBuffer::save_as(const char* path) {
    if (write_to(path, O_CREAT | O_TRUNC)) return true;
    log(MLC_LOG_WARN, "cannot write %s: %s", path, describe_error(errno));
    return false;
}

}  // namespace mlc::report
