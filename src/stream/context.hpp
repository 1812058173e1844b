// The contexts that pools and markers belong to.
//
// A context can end without our seeing it. Its handle, and those of its streams and events, then
// dangle or are reused. So we keep a one-byte allocation in it, the sentinel: asking the driver
// about an address is always safe, and buffer ids are never reused.
#pragma once

#include <atomic>
#include <optional>

#include "base/function_ref.hpp"
#include "base/shared.hpp"
#include "stream/driver_calls.hpp"

namespace mlc::stream {

// A stream of our own that joins a capture, adding no node, and so is capturing until that ends.
// The user's stream cannot be asked later, since it may have been destroyed by then.
struct CaptureProbe {
    Stream stream = nullptr;
    Handle event = nullptr;
    std::atomic<bool> claimed{true};
    std::atomic<UniqueId> capture{0};  // the last that it joined
    CaptureProbe* next = nullptr;
};

// Whoever has a reference reads it without a lock. It is freed once it is gone and has none.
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

    // Under the lock of the list of contexts.
    TrackedContext* next = nullptr;
    std::uint64_t references = 1;

    Shared<bool> gone;
    Shared<bool> retained;  // a primary context that we hold
    std::atomic<CaptureProbe*> probes{};
    std::atomic<std::uint64_t> default_pools[MLC_KIND_MANAGED + 1]{};  // handles, by kind
};

// Finds or adds the entry for `context`, which must be alive. Null means the current context.
// This and the next two take a reference.
mlc_status_t track_context(Context context, TrackedContext*& owner);

// A default stream is the current context's.
mlc_status_t track_stream_context(Stream stream, TrackedContext*& owner);

// The current context if it is on `device`, else the device's primary context.
mlc_status_t track_device_context(Device device, TrackedContext*& owner);

void retain_context(TrackedContext& owner);
void release_context(TrackedContext& owner);

// Newest first, and without the list's lock.
void for_each_context(FunctionRef<void(TrackedContext&)> action);

// Sets this thread's capture mode to relaxed for a scope, so that our calls do not invalidate a
// capture just by being made during it.
class RelaxedCaptureMode {
  public:
    RelaxedCaptureMode() : changed_(calls().exchange_capture_mode(&mode_) == kSuccess) {}
    ~RelaxedCaptureMode() {
        if (changed_) calls().exchange_capture_mode(&mode_);
    }
    RelaxedCaptureMode(const RelaxedCaptureMode&) = delete;
    RelaxedCaptureMode& operator=(const RelaxedCaptureMode&) = delete;

  private:
    int mode_ = cuda::kCaptureRelaxed;
    bool changed_;
};

// Makes the context current for a scope, with the capture mode relaxed.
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
    std::optional<RelaxedCaptureMode> relaxed_;
};

}  // namespace mlc::stream
