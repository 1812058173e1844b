// The inside of a Gpu, for src/transfer alone.
#pragma once

#include <array>
#include <atomic>
#include <optional>

#include "stream/context.hpp"
#include "transfer/arena.hpp"
#include "transfer/detours.hpp"
#include "transfer/gpu.hpp"
#include "transfer/lane.hpp"

namespace mlc::transfer {

class Gpu {
  public:
    static constexpr std::size_t kLanes = 4;

    // A context can end unseen, so this asks the driver. False in a forked child.
    bool is_alive();

    // Cheaper. True also proves that the context is alive.
    bool is_current() const;

    // Whether the kernels are loaded. Now and then it tries to load them, and waits for the context
    // to be idle for a millisecond, or for `patience` nanoseconds. Needs an InContext.
    bool has_kernels(std::int64_t patience = 0);
    void load_kernels_now();  // the context is known to be idle

    Lane& lane_of_thread();

    cuda::Context context = nullptr;
    cuda::UniqueId id = 0;  // zero before CUDA 12
    cuda::Device device = 0;
    Card card;
    bool shares_managed_memory = false;  // the CPU may touch it while a kernel runs

    // What it was asked for by. That differs for a green context, whose memory is its parent's.
    cuda::Context key = nullptr;
    cuda::UniqueId key_id = 0;

    // An allocation that ends with the context, and whose id is never used again.
    Address sentinel = 0;
    cuda::UniqueId sentinel_id = 0;
    Shared<bool> gone;

    std::array<Lane, kLanes> lanes;
    Lane::Pinned* pinned_words = nullptr;  // for each lane; without them there are no kernels
    Address tickets = 0;
    std::array<cuda::Handle, 4> kernels{};  // as in MLC_KERNELS
    Shared<bool> is_loaded;
    std::atomic<std::int64_t> next_load{0};  // the time of the next try
    std::int64_t load_pause = 0;

    // See first_waits.hpp.
    std::atomic<bool> is_past_first_wait{false};
    std::atomic<bool> is_synchronous{false};
    std::atomic<std::int64_t> next_idle_look{0};

    stream::DefaultStream default_stream;
    Detours detours;
    Arena device_arena;
    Arena pinned_arena;
    std::atomic<Gpu*> next{};
};

// The list of those that are not known to have ended.
Gpu* first_gpu();

// Makes the context current for a scope, with the capture mode relaxed.
class InContext {
  public:
    explicit InContext(Gpu& gpu);
    ~InContext();
    InContext(const InContext&) = delete;
    InContext& operator=(const InContext&) = delete;

    // False if the context has ended.
    explicit operator bool() const { return relaxed_.has_value(); }

  private:
    bool pushed_ = false;
    std::optional<stream::RelaxedCaptureMode> relaxed_;
};

// In the current context, and never freed. Zero on failure.
Address allocate_for_good(Place place, std::size_t size);

// Of the allocation at the address; its kind is MLC_KIND_UNKNOWN if the driver cannot tell.
mlc_info_t describe(Address address);

}  // namespace mlc::transfer
