// The kinds of memory that the soak churns, and what their owners know of them without memlocus.
#pragma once

#include <cstdint>

#include "memlocus.h"
#include "tools/check/driver.hpp"

namespace mlc::soak {

using tools::DevicePointer;

enum class Way { kAsync, kPlain, kPinned, kRegistered, kMapped, kHost };

struct Buffer {
    Way way = Way::kHost;
    DevicePointer base = 0;
    std::size_t length = 0;
    mlc_kind_t kind = MLC_KIND_HOST;
    std::uint64_t id = 0;  // the driver's; 0 for host memory
};

// One thread's source of buffers. The thread has a current context.
class Supplier {
  public:
    explicit Supplier(const tools::Driver& cuda);
    ~Supplier();
    Supplier(const Supplier&) = delete;
    Supplier& operator=(const Supplier&) = delete;

    // A mapping is one granule long, whatever the length.
    Buffer allocate(Way way, std::size_t length) const;
    void release(const Buffer& buffer) const;

    std::uint64_t id_by_driver(DevicePointer address) const;

  private:
    const tools::Driver& cuda_;
    tools::Stream stream_ = nullptr;
    std::size_t granule_ = 0;
};

}  // namespace mlc::soak
