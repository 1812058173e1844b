// Ordinary memory mapped where a released buffer was, as malloc might map it next.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>

#include "tools/check/way.hpp"

namespace mlc::test {

class HostInPlace {
  public:
    explicit HostInPlace(const tools::Buffer& former) {
        const auto page = static_cast<tools::DevicePointer>(getpagesize());
        void* wanted = tools::as_pointer(former.base / page * page);
        length_ = former.last() + 1 - tools::as_address(wanted);
        pages_ = mmap(wanted, length_, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
        in_place_ = pages_ == wanted;
    }
    ~HostInPlace() {
        if (pages_ != MAP_FAILED) munmap(pages_, length_);
    }
    HostInPlace(const HostInPlace&) = delete;
    HostInPlace& operator=(const HostInPlace&) = delete;

    // False if the driver has kept the addresses for itself.
    explicit operator bool() const { return in_place_; }

  private:
    void* pages_;
    std::size_t length_;
    bool in_place_;
};

}  // namespace mlc::test
