// What the tests of the public API share. They run on the simulated driver and on a real one.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include "memlocus.h"
#include "sim/control.h"
#include "support/needs.hpp"
#include "tools/check/driver.hpp"

// A control of the simulated driver. Tests that use one are in a suite whose name ends in "Sim".
#define SIM(control) MLC_SIM_FIND(dlopen("libcuda.so.1", RTLD_LAZY), mlc_sim_##control)

namespace mlc::test {

using tools::as_pointer;
using tools::DevicePointer;

class Api : public testing::Test {
  protected:
    Api() {
        mlc_init();
        cuda.cuInit(0);
        cuda.cuDevicePrimaryCtxRetain(&primary, 0);
        cuda.cuCtxSetCurrent(primary);
    }
    ~Api() override { mlc_finalize(); }

    DevicePointer allocate(std::size_t length) const {
        DevicePointer base = 0;
        cuda.cuMemAlloc_v2(&base, length);
        return base;
    }
    DevicePointer allocate_async(std::size_t length) const {
        DevicePointer base = 0;
        cuda.cuMemAllocAsync(&base, length, nullptr);
        return base;
    }

    const tools::Driver cuda = tools::open_driver();
    tools::Context primary = nullptr;
};

// Address space for some chunks of device memory, with none of them mapped at first.
class Reservation {
  public:
    static constexpr std::size_t kChunk = 2 << 20;

    Reservation(const tools::Driver& cuda, std::size_t places) : cuda_(cuda), places_(places) {
        const tools::ChunkProperties properties;
        cuda.cuMemAddressReserve(&base, places * kChunk, 0, 0, 0);
        cuda.cuMemCreate(&chunk_, kChunk, &properties, 0);
    }
    ~Reservation() {
        cuda_.cuMemRelease.attempt(chunk_);
        cuda_.cuMemAddressFree.attempt(base, places_ * kChunk);
    }
    Reservation(const Reservation&) = delete;
    Reservation& operator=(const Reservation&) = delete;

    void map(std::size_t place) const {
        cuda_.cuMemMap(base + place * kChunk, kChunk, 0, chunk_, 0);
    }
    void unmap(std::size_t place) const { cuda_.cuMemUnmap(base + place * kChunk, kChunk); }

    DevicePointer base = 0;

  private:
    const tools::Driver& cuda_;
    std::size_t places_;
    tools::AllocationHandle chunk_ = 0;
};

template <class Struct>
Struct sized() {
    Struct empty{};
    empty.struct_size = sizeof empty;
    return empty;
}

struct Answer {
    mlc_status_t status;
    mlc_info_t info;
};

inline Answer query(DevicePointer address, std::size_t length = 1) {
    Answer answer{MLC_OK, sized<mlc_info_t>()};
    answer.status = mlc_query(as_pointer(address), length, &answer.info);
    return answer;
}

inline mlc_kind_t kind(DevicePointer address) { return mlc_kind(as_pointer(address)); }

inline mlc_state_t state() {
    auto current = sized<mlc_state_t>();
    mlc_state_get(&current);
    return current;
}

// Adapts a callable that outlives the call to the simulation's callbacks.
template <class Callable>
void call(void* callable) {
    (*static_cast<Callable*>(callable))();
}

// A subscription that keeps what it hears.
class Listener {
  public:
    struct Heard {
        mlc_event_type_t type;
        std::uint32_t flags;
        DevicePointer base;
        std::size_t length;
        std::uint64_t id;
    };
    using Reaction = std::function<void(const mlc_event_t&)>;

    struct Wish {
        std::uint32_t events = MLC_EVENT_ALLOC | MLC_EVENT_FREE;
        std::uint32_t flags = 0;
        int priority = 0;
        Reaction react = nullptr;
    };

    Listener() : Listener(Wish{}) {}
    explicit Listener(const Wish& wish) : react_(wish.react) {
        const mlc_subscription_attr_t attr{sizeof attr, hear,       this,
                                           wish.events, wish.flags, wish.priority};
        EXPECT_EQ(mlc_subscribe(&attr, &handle), MLC_OK);
    }
    ~Listener() { mlc_unsubscribe(handle); }
    Listener(const Listener&) = delete;
    Listener& operator=(const Listener&) = delete;

    std::vector<Heard> heard() const {
        const std::lock_guard lock(mutex_);
        return heard_;
    }

    // One letter for each event at `base`: A and F, or r for a replayed one and l for a late free.
    std::string story(DevicePointer base) const {
        std::string letters;
        for (const Heard& event : heard()) {
            if (event.base != base) continue;
            if (event.type == MLC_EVENT_ALLOC) letters += event.flags != 0 ? 'r' : 'A';
            if (event.type == MLC_EVENT_FREE) letters += event.flags != 0 ? 'l' : 'F';
        }
        return letters;
    }

    mlc_subscription_t handle{};

  private:
    static void hear(const mlc_event_t* event, void* self) {
        auto& listener = *static_cast<Listener*>(self);
        {
            const std::lock_guard lock(listener.mutex_);
            listener.heard_.push_back({event->type, event->flags, tools::as_address(event->base),
                                       event->length, event->info ? event->info->id : 0});
        }
        if (listener.react_) listener.react_(*event);
    }

    Reaction react_;
    mutable std::mutex mutex_;
    std::vector<Heard> heard_;
};

}  // namespace mlc::test
