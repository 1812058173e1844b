// Text that is built in memory and written with one call, so that ranks do not interleave. It
// calls no malloc and has no cancellation point, so a signal handler or a hook may use it.
#pragma once

#include <array>
#include <cstdio>
#include <string_view>

namespace mlc::report {

const char* describe_error(int number);

class OutputBuffer {
  public:
    OutputBuffer() = default;
    ~OutputBuffer();
    OutputBuffer(const OutputBuffer&) = delete;
    OutputBuffer& operator=(const OutputBuffer&) = delete;

    [[gnu::format(printf, 2, 3)]] void print(const char* pattern, ...);

    void append(std::string_view text);

    // For text from the user or the system, which may hold control characters.
    void printable(std::string_view text);

    std::size_t length() const { return length_; }

    // False, with errno set, if memory ran out or the write failed.
    [[nodiscard]] bool write_to(int file);
    [[nodiscard]] bool write_to(const char* path, int open_flags);

    // For a process that is ending: it gives up on a reader that takes nothing for two seconds.
    void write_to_standard_error();

    // Makes or replaces the file, and warns if it cannot.
    bool save_as(const char* path);

  private:
    bool make_room(std::size_t more);

    std::array<char, 512> first_{};  // enough for most events of a timeline
    char* text_ = first_.data();
    std::size_t capacity_ = first_.size();
    std::size_t length_ = 0;
    bool is_whole_ = true;
};

}  // namespace mlc::report
