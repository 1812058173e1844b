// The context that a pool or marker belongs to.
//
// A context can end without our seeing it, and its handle, like those of its streams and events,
// then dangles or comes back as another's. So we keep a tiny allocation in it as a witness: asking
// the driver about an address is always safe, and buffer ids are never reused.
#pragma once

#include <atomic>
#include <optional>

#include "base/shared.hpp"
#include "stream/driver_calls.hpp"

namespace mlc::stream {

struct Scout;

// Never freed, and constant but for its atomics, so it is read without the lock.
struct Owner {
    // Cheap, and proof that it lives.
    bool is_current() const {
        UniqueId current = 0;
        return calls().context_id(nullptr, &current) == kSuccess && current == id && !gone.load();
    }

    // Asks the witness.
    bool lives();

    Context context = nullptr;
    UniqueId id = 0;
    Device device = 0;
    DevicePointer witness = 0;
    UniqueId witness_id = 0;
    Owner* older = nullptr;

    Shared<bool> gone;
    Shared<bool> retained;  // a primary context that we hold
    std::atomic<Scout*> scouts{};
    std::atomic<std::uint64_t> default_pools[MLC_KIND_MANAGED + 1]{};  // handles, by kind
};

// `context` must be live, or null for the current one.
mlc_status_t owner_of_context(Context context, Owner*& owner);

// The current context if it is on `device`, else the device's primary context.
mlc_status_t owner_of_device(Device device, Owner*& owner);

// While it exists the context is current, and this thread's calls do not offend a graph capture
// merely by being made during it.
class Visit {
  public:
    explicit Visit(Context context) { enter(context); }
    explicit Visit(Owner& owner) {
        if (owner.lives()) enter(owner.context);
    }
    ~Visit();
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;

    // False if the context has gone.
    explicit operator bool() const { return entered_; }

  private:
    void enter(Context context);

    bool entered_ = false;
    std::optional<int> capture_mode_;
};

}  // namespace mlc::stream
