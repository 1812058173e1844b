// One thread of the soak.
#pragma once

#include <chrono>
#include <mutex>
#include <random>
#include <shared_mutex>
#include <span>
#include <vector>

#include "base/function_ref.hpp"
#include "track/buffers.hpp"
#include "track/witness.hpp"

namespace mlc::soak {

// A place for one buffer. Its owner changes it, and anybody may look the buffer up.
struct Slot {
    std::shared_mutex mutex;  // only ever tried, so that no thread waits for another
    Buffer buffer;
    mlc_region_t region{};  // over the second half of the buffer

    // For lookups that race with the free. It outlasts the buffer.
    std::atomic<DevicePointer> last_address{0};
};

constexpr std::size_t kSlotsPerWorker = 64;

struct World {
    explicit World(std::size_t workers) : slots(workers * kSlotsPerWorker), fingerprints(1 << 16) {}

    const tools::Driver cuda = tools::open_driver();
    bool sees_every_call = false;
    std::vector<Slot> slots;
    // Of recent allocations, by id: what an answer with that id must say.
    std::vector<std::atomic<std::uint64_t>> fingerprints;
};

class Worker {
  public:
    Worker(World& world, std::size_t index);

    void warm_up() const;
    void operate();
    void clean_up();

  private:
    std::uint64_t below(std::uint64_t limit) { return dice_() % limit; }
    Slot& own_slot() { return own_[below(own_.size())]; }
    Slot& any_slot() { return world_.slots[below(world_.slots.size())]; }

    void look_up_live(Slot& slot);
    void look_up_racing(DevicePointer address) const;
    std::uint64_t id_at_stale(DevicePointer address) const;
    void look_up_stack() const;
    void fill(Slot& slot);
    void empty(Slot& slot);
    void turn_witness();

    // In teardowns.cpp.
    void do_something_rare();
    void expect_to_end(DevicePointer base, FunctionRef<void()> end) const;
    void cycle_module() const;
    void cycle_pools(std::size_t count) const;
    void cycle_context() const;
    void fail_to_free(Slot& slot);

    World& world_;
    std::span<Slot> own_;
    std::mt19937_64 dice_;
    Supplier supplier_;
    Witness witness_;
    std::chrono::steady_clock::time_point next_rare_operation_;
};

}  // namespace mlc::soak
