#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <utility>

#include "base/os.hpp"

namespace mlc {

// Owns a file descriptor. Closing it leaves errno alone, and is not a cancellation point.
class Descriptor {
  public:
    Descriptor() = default;
    explicit Descriptor(long number) : number_(static_cast<int>(number)) {}
    Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
    Descriptor& operator=(Descriptor&& other) noexcept {
        std::swap(number_, other.number_);
        return *this;
    }
    ~Descriptor() { close(number_); }

    explicit operator bool() const { return number_ >= 0; }
    int get() const { return number_; }
    int release() { return std::exchange(number_, -1); }

    static void close(int& number) {
        const os::KeepErrno keep_errno;
        if (number >= 0) syscall(SYS_close, std::exchange(number, -1));
    }

  private:
    int number_ = -1;
};

}  // namespace mlc
