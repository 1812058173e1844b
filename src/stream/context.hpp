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

struct CaptureProbe;

// Never freed, and constant but for its atomics, so it is read without the lock.
struct TrackedContext {
    // Cheap, and proof that it lives.
    bool is_current() const {
        UniqueId current = 0;
        return calls().context_id(nullptr, &current) == kSuccess && current == id && !gone.load();
    }

    // Asks the witness.
    bool is_alive();

    Context handle = nullptr;
    UniqueId id = 0;
    Device device = 0;
    DevicePointer sentinel = 0;
    UniqueId sentinel_id = 0;
    TrackedContext* next = nullptr;

    Shared<bool> gone;
    Shared<bool> retained;  // a primary context that we hold
    std::atomic<CaptureProbe*> probes{};
    std::atomic<std::uint64_t> default_pools[MLC_KIND_MANAGED + 1]{};  // handles, by kind
};

// `context` must be live, or null for the current one.
mlc_status_t track_context(Context context, TrackedContext*& owner);

// The current context if it is on `device`, else the device's primary context.
mlc_status_t track_device_context(Device device, TrackedContext*& owner);

// While it exists the context is current, and this thread's calls do not offend a graph capture
// merely by being made during it.
class ScopedContext {
  public:
    explicit ScopedContext(Context context) { enter(context); }
    explicit ScopedContext(TrackedContext& owner) {
        if (owner.is_alive()) enter(owner.handle);
    }
    ~ScopedContext();
    ScopedContext(const ScopedContext&) = delete;
    ScopedContext& operator=(const ScopedContext&) = delete;

    // False if the context has gone.
    explicit operator bool() const { return entered_; }

  private:
    void enter(Context context);

    bool entered_ = false;
    std::optional<int> capture_mode_;
};

}  // namespace mlc::stream
