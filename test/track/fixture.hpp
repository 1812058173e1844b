// What the unit tests share: the hooks' part, played by hand, and a listener.
#pragma once

#include <gtest/gtest.h>

#include <string>
#include <thread>
#include <utility>

#include "track/alloc.hpp"
#include "track/fake_driver.hpp"
#include "track/invariants.hpp"
#include "track/lazy_records.hpp"
#include "track/lookup.hpp"
#include "track/mode.hpp"
#include "track/record_states.hpp"
#include "track/registration.hpp"
#include "track/replay.hpp"
#include "track/teardown.hpp"
#include "track/territory.hpp"

namespace mlc::track::test {

constexpr Mode kBistro{.hooks = MLC_HOOKS_BISTRO, .territory_proven = true, .cache_enabled = true};
constexpr Mode kReloc{.hooks = MLC_HOOKS_RELOC, .territory_proven = true, .cache_enabled = true};
constexpr Mode kNoHooks{.cache_enabled = true};

constexpr std::uint32_t kAllocsAndFrees = MLC_EVENT_ALLOC | MLC_EVENT_FREE;

inline void set_mode(Mode mode) { enter_mode(mode, Text::format("a test")); }

// Also checks the invariants, in a debug build.
inline std::size_t count_records() {
    const Lock lock(state_lock);
    return check_invariants({slot(0), kHostMemory + 2 * kLength});
}

inline State state_at(Address address) {
    const Lock lock(state_lock);
    const Record* record = cache::records.at(address);
    return record != nullptr ? state_of(*record) : State::kRemoved;
}

inline bool is_promised(const Allocation& allocation) {
    return (allocation.capabilities & MLC_CAP_CACHEABLE) != 0;
}

inline void on_another_thread(const Action& action) { std::thread(action).join(); }

// What a hook does after the driver has given `made` out.
inline void note(const Allocation& made, void* owner = nullptr) {
    note_allocation({made.range, made.origin, {owner, made.origin == MLC_ORIGIN_VARIABLE}});
}

inline Address allocate(const Spec& spec = {}) {
    const Allocation made = driver.create(spec);
    note(made, spec.owner);
    return made.range.begin;
}

// The driver's part of a hooked call.
inline auto succeeds(Action effect = nullptr) {
    return [effect = std::move(effect)] {
        if (effect) effect();
        return true;
    };
}
inline auto fails(Action effect = nullptr) {
    return [run = succeeds(std::move(effect))] { return !run(); };
}

inline void free_at(Address base) {
    free_allocation(base, Outcome::kFreed, [&] { return driver.destroy(base); });
}

// A context's end begins with an unmapping, though not always of its buffers.
inline void release_for_good(const void* context, const Action& afterwards = nullptr) {
    release_context([] { return false; }, succeeds([&] {
                        driver.destroy_and_unmap(Range::at(slot(kSlots - 1), kLength));
                        driver.destroy_context(context);
                        if (afterwards) afterwards();
                    }));
}

inline void release_one_reference(const Action& meanwhile) {
    release_context([] { return true; }, succeeds(meanwhile));
}

inline mlc_region_t register_range(Range range, bool pin = false) {
    mlc_region_t region{};
    EXPECT_EQ(register_region({range, "", MLC_KIND_UNKNOWN, pin}, region), MLC_OK);
    return region;
}

// Writes down what it hears, with each allocation's id: "alloc 1, late free 1".
class Listener {
  public:
    explicit Listener(std::uint32_t events = kAllocsAndFrees | MLC_EVENT_REGION_END,
                      std::uint32_t flags = 0, Action on_first_event = nullptr)
        : on_next_event(std::move(on_first_event)) {
        subscription_ =
            subscribe({sizeof(mlc_subscription_attr_t), hear, this, events, flags, 0}).value();
    }
    ~Listener() { event::unsubscribe(subscription_); }
    Listener(const Listener&) = delete;
    Listener& operator=(const Listener&) = delete;

    // Since the last time.
    std::string heard() { return std::exchange(heard_, ""); }

    Action on_next_event;
    std::thread::id thread_of_last_free;

  private:
    static void hear(const mlc_event_t* event, void* self) {
        static_cast<Listener*>(self)->write_down(*event);
    }

    void write_down(const mlc_event_t& event) {
        if (!heard_.empty()) heard_ += ", ";
        if ((event.flags & MLC_EVENT_FLAG_REPLAYED) != 0) heard_ += "replayed ";
        if ((event.flags & MLC_EVENT_FLAG_LATE) != 0) heard_ += "late ";
        switch (event.type) {
            case MLC_EVENT_ALLOC: heard_ += "alloc " + std::to_string(event.info->id); break;
            case MLC_EVENT_FREE:
                heard_ += "free " + std::to_string(event.info->id);
                thread_of_last_free = std::this_thread::get_id();
                break;
            case MLC_EVENT_TERRITORY_GAIN: heard_ += "gain"; break;
            case MLC_EVENT_TERRITORY_LOSS: heard_ += "loss"; break;
            case MLC_EVENT_REGION_BEGIN: heard_ += "region begin"; break;
            case MLC_EVENT_REGION_END: heard_ += "region end"; break;
        }
        run_once(on_next_event);
    }

    std::string heard_;
    mlc_subscription_t subscription_{};
};

// Each test starts in mode bistro with no record, and must leave none that cannot be removed.
class Track : public testing::Test {
  protected:
    void SetUp() override {
        set_mode(kBistro);
        add_territory(kTerritory);
    }

    void TearDown() override { forget_everything(); }

    static void forget_everything() {
        count_records();
        driver.reset();
        distrust_records_in(cache::kMappable);
        destroy_owners({}, succeeds());
        EXPECT_EQ(count_records(), 0U);
        driver.reset();
        const Lock lock(state_lock);
        while (const Address base = any_lazy_record()) take_lazy_record(base);
    }
};

}  // namespace mlc::track::test
