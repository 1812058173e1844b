// The contexts that pools and markers belong to.
//
// A context can end without our seeing it. Its handle, and those of its streams and events, then
// dangle or are reused. So we keep a one-byte allocation in it, the sentinel: asking the driver
// about an address is always safe, and buffer ids are never reused.
#pragma once

#include <atomic>
#include <optional>

#include "base/shared.hpp"
#include "stream/driver_calls.hpp"

namespace mlc::stream {

struct CaptureProbe;

// Never freed, and only its atomics change, so it is read without a lock.
struct TrackedContext {
    // Cheaper than is_alive. True also proves that the context is alive.
    bool is_current() const {
        UniqueId current = 0;
        return calls().context_id(nullptr, &current) == kSuccess && current == id && !gone.load();
    }

    // Asks the driver about the sentinel. Sets `gone` if the context has surely ended.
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

// Finds or adds the entry for `context`, which must be alive. Null means the current context.
mlc_status_t track_context(Context context, TrackedContext*& owner);

// The current context if it is on `device`, else the device's primary context.
mlc_status_t track_device_context(Device device, TrackedContext*& owner);

// Makes the context current, and sets this thread's capture mode to relaxed, so that our calls do
// not invalidate a capture just by being made during it. Restores both at the end of the scope.
class ScopedContext {
  public:
    explicit ScopedContext(Context context) { enter(context); }
    explicit ScopedContext(TrackedContext& owner) {
        if (owner.is_alive()) enter(owner.handle);
    }
    ~ScopedContext();
    ScopedContext(const ScopedContext&) = delete;
    ScopedContext& operator=(const ScopedContext&) = delete;

    // False if the context has ended.
    explicit operator bool() const { return entered_; }

  private:
    void enter(Context context);

    bool entered_ = false;
    std::optional<int> capture_mode_;
};

}  // namespace mlc::stream
