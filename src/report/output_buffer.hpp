// Text that is built in memory and written with one call, so that ranks do not interleave.
#pragma once

#include <cstdio>
#include <string_view>

namespace mlc::report {

class OutputBuffer {
  public:
    OutputBuffer();
    ~OutputBuffer();
    OutputBuffer(const OutputBuffer&) = delete;
    OutputBuffer& operator=(const OutputBuffer&) = delete;

    [[gnu::format(printf, 2, 3)]] void print(const char* pattern, ...);

    void append(std::string_view text);

    // For text from the user or the system, which may hold control characters.
    void printable(std::string_view text);

    // False, with errno set, if memory ran out or the write failed.
    [[nodiscard]] bool write_to(int file);
    [[nodiscard]] bool write_to(const char* path, int open_flags);

    // Makes or replaces the file, and warns if it cannot.
    bool save_as(const char* path);

  private:
    char* text_ = nullptr;
    std::size_t length_ = 0;
    std::FILE* stream_;
};

}  // namespace mlc::report
