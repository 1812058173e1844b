// The driver behind the unit tests: a table of allocations at addresses that nobody reads. Changing
// it tells src/track nothing, so a test decides which calls the hooks see.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>

#include "track/backend.hpp"

namespace mlc::track::test {

using cache::Allocation;
using Action = std::function<void()>;

constexpr std::size_t kLength = std::size_t{2} << 20;
constexpr unsigned kSlots = 256;
constexpr Address slot(unsigned index) { return (Address{1} << 45) + index * kLength; }
constexpr Range kTerritory{slot(0), slot(kSlots)};
constexpr Address kHostMemory = slot(2 * kSlots);

// A context, module or pool.
inline void* handle(unsigned number) { return pointer_to(0x1000 * Address{number}); }

struct Spec {
    mlc_origin_t origin = MLC_ORIGIN_PLAIN;
    void* context = handle(1);
    void* owner = nullptr;  // a module or a pool
    Address base = 0;       // 0: the lowest free slot
    std::size_t length = kLength;
    bool cacheable = true;
};

class FakeDriver {
  public:
    // Ids count from 1.
    Allocation create(const Spec& spec);
    bool destroy(Address base);
    void destroy_context(const void* context);
    // As the real one does it: under its own lock, with a call to the munmap hook.
    void destroy_and_unmap(Range range);
    void reset();

    Allocation at(Address address) const;
    std::map<Address, Allocation> all() const;

    std::atomic<unsigned> descriptions{0};
    std::atomic<unsigned> id_checks{0};
    std::atomic<bool> is_failing{false};

    // Each runs once, on the thread that set it, after the driver has chosen its next answer and
    // before the caller has it.
    static inline thread_local Action after_describe;
    static inline thread_local Action after_id_check;

  private:
    mutable std::mutex mutex_;
    std::map<Address, Allocation> allocations_;
    std::uint64_t last_id_ = 0;
};

extern FakeDriver driver;

// Empties `action` first, so that it may set itself again.
void run_once(Action& action);

}  // namespace mlc::track::test
