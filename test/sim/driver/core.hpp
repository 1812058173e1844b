// The driver's lock, its life cycle and its handles.
//
// One lock guards all state, and is held across the driver's own mmap and munmap calls. State is
// never destroyed, since static destructors and detached threads may still reach it.
#pragma once

#include <atomic>
#include <memory>
#include <utility>
#include <vector>

#include "types.hpp"

namespace mlc::sim {

template <class T>
T& immortal() {
    static T* const instance = new T;
    return *instance;
}

// Gives `value` to an output that the caller may have left null.
template <class T, class Value>
void set_optional(T* output, Value value) {
    if (output) *output = value;
}

[[noreturn]] void die(const char* problem, const char* subject = "");

int version();
Result readiness();  // takes no lock: a forked child may have inherited it held
uint64_t next_id();

// What the controls of the same names report.
struct Counters {
    std::atomic<uint64_t> context_waits{0}, imported_bytes{0}, staged_bytes{0}, bus_bytes{0};
};
inline constinit Counters counters;

void lock();
void unlock();

struct Locked {
    Locked() { lock(); }
    ~Locked() { unlock(); }
    Locked(const Locked&) = delete;
    Locked& operator=(const Locked&) = delete;
};

// Something that the caller knows by a handle.
struct Object {
    Handle handle = nullptr;
};

// The live objects of one type. As on the real driver, the last handle released is the next given.
template <class T>
class Table {
  public:
    Handle add(std::shared_ptr<T> object) {
        if (vacant_.empty()) {
            vacant_.push_back(slots_.size());
            slots_.emplace_back();
        }
        const size_t slot = vacant_.back();
        vacant_.pop_back();
        object->handle = pointer_to(first_ + slot * kSpacing);
        slots_[slot] = std::move(object);
        return slots_[slot]->handle;
    }

    std::shared_ptr<T> find(Handle handle) const {
        const size_t slot = slot_of(handle);
        return slot < slots_.size() ? slots_[slot] : nullptr;
    }

    void remove(const T& object) {
        if (find(object.handle).get() != &object) return;
        vacant_.push_back(slot_of(object.handle));
        slots_[vacant_.back()].reset();
    }

    // `visit` may remove the object that it is given.
    template <class Visit>
    void for_each(Visit visit) {
        for (size_t slot = 0; slot < slots_.size(); ++slot) {
            if (const std::shared_ptr<T> object = slots_[slot]) visit(*object);
        }
    }

  private:
    static constexpr size_t kSpacing = 16;

    size_t slot_of(Handle handle) const { return (address_of(handle) - first_) / kSpacing; }

    Address first_ = next_id() << 32;  // so that no other table accepts these handles
    std::vector<std::shared_ptr<T>> slots_;
    std::vector<size_t> vacant_;
};

template <class T>
Table<T>& table() {
    return immortal<Table<T>>();
}

template <class T>
Handle add(T object) {
    return table<T>().add(std::make_shared<T>(std::move(object)));
}

// Implements an entry that only releases a handle.
template <class T>
Result destroy(T& object) {
    table<T>().remove(object);
    return kSuccess;
}

}  // namespace mlc::sim
