// A way is one method of getting memory from CUDA and giving it back.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "memlocus.h"
#include "tools/check/gpu.hpp"

namespace mlc::tools {

// Odd sizes, so that a bound rounded to a page or a block shows.
constexpr std::size_t kSmallLength = 1000;
constexpr std::size_t kLength = (std::size_t{256} << 10) + 24;
constexpr std::size_t kLargeLength = (std::size_t{64} << 20) + 100;  // has a mapping to itself

struct Buffer {
    DevicePointer base;
    std::size_t length;
    mlc_kind_t kind;
    mlc_origin_t origin;
    int device = 0;
    bool outlives_release = false;  // a neighbouring buffer, or a variable of the program itself

    DevicePointer last() const { return base + length - 1; }
};

class Lease;

// What a way's release ends.
enum class Reach { kBuffers, kOwnContext, kPrimaryContext };

struct Way {
    std::string_view name;
    void (*acquire)(Lease&);
    Reach reach = Reach::kBuffers;
    bool only_by_name = false;  // it can corrupt the driver, so it needs a process to itself
};

// The driver API's ways, in an order in which one process can run them all.
std::span<const Way> driver_ways();

// One use of a way: its buffers, and how to release them.
class Lease {
  public:
    using Action = std::function<void()>;

    // Runs the way. Throws Unsupported or Failure, having undone what it could.
    Lease(Gpu& device, const Way& way);
    ~Lease();
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;

    std::span<const Buffer> buffers() const { return buffers_; }

    // On return the driver has freed the buffers, even if it was asked to in stream order.
    void release();

    // The rest is for the ways themselves.
    void hold(const Buffer& buffer) { buffers_.push_back(buffer); }
    void keep(Buffer buffer) {
        buffer.outlives_release = true;
        hold(buffer);
    }
    void on_release(Action action) { release_ = std::move(action); }
    // Adds a cleanup, for example of a pool. The destructor runs them, the newest first.
    void finally(Action action) { cleanups_.push_back(std::move(action)); }

    Gpu& gpu;
    const Driver& cuda;

  private:
    Lease(Gpu& device, Reach reach) : gpu(device), cuda(device.driver), reach_(reach) {}

    Reach reach_;
    std::vector<Buffer> buffers_;
    Action release_;
    std::vector<Action> cleanups_;
};

// Ordinary memory at an unaligned address, for a way to register. The lease unmaps it.
void* host_memory(Lease& lease, std::size_t length);

// Records as a graph what `work` puts on the stream, and launches it on the default stream.
void capture_and_launch(Lease& lease, const std::function<void(Stream)>& work);

}  // namespace mlc::tools
