// Copies between a GPU and host memory, by the copy engines. They always find room, and need no
// turn. Packing goes to the host, and unpacking comes from there. All of this needs an InContext.
#pragma once

#include "cuda/abi.hpp"
#include "transfer/batch.hpp"

namespace mlc::transfer {

// Equal runs at equal distances, which one call of the driver can copy.
struct Rows {
    Address spread;
    Address packed;
    std::uint64_t width;
    std::uint64_t count = 1;
    std::uint64_t spread_pitch = 0;
    std::uint64_t packed_pitch = 0;
};

// Covers the part, and stops once `visit` returns false.
bool for_each_rows(const Part& part, FunctionRef<bool(const Rows&)> visit);

// Roughly how many nanoseconds they would take, up to a second. So long is worth waiting for a
// kernel.
std::int64_t time_on_engines(const Part& part);

class Engines {
  public:
    // The driver gives smaller uploads to the compute engine, unless they have several rows.
    static constexpr std::size_t kSmallestUpload = 64 << 10;

    explicit Engines(Lane& lane);
    explicit Engines(cuda::Stream stream) : stream_(stream) {}

    // Each queues a copy, or returns false.
    bool copy(Direction direction, Address device, Address pinned, std::size_t size);
    bool copy_pageable(Direction direction, Address device, Address host, std::size_t size);
    bool copy(Direction direction, const Rows& rows);
    bool upload_in_rows(Address device, Address pinned, std::size_t size);

    cuda::Result query();
    bool wait();

  private:
    cuda::Result copy_2d(Direction direction, const Rows& rows);

    cuda::Stream stream_;
};

// Copies each run by its own kind of memory and device, and waits. `packed` is host memory.
bool copy_run_by_run(Direction direction, const Part& part);

}  // namespace mlc::transfer
