// One event for each stream that pools have met, by which others are ordered after its work.
//
// A ticket names the work queued on a stream so far, and is covered by the next record of the
// event. A record costs more than all the rest of a free. So it is put off until somebody needs it,
// where any thread can still make it then: on the legacy stream, and on a stream whose end and
// whose captures are hooked. Those hooks make the records that are owed.
#pragma once

#include <pthread.h>

#include <atomic>

#include "base/function_ref.hpp"
#include "cuda/hooks/captures.hpp"
#include "stream/capture.hpp"

namespace mlc::stream {

// Ticket zero is before all work.
using Ticket = std::uint64_t;

// The stream that a call was given. A default stream is that of the current context and thread.
struct CallerStream {
    Stream handle = nullptr;
    UniqueId id = 0;  // zero during a capture, which asking for it would invalidate
    bool capturing = false;
};

[[gnu::always_inline]] inline Result identify(Stream stream, CallerStream& caller) {
    caller = {.handle = stream, .capturing = is_capturing(stream)};
    return caller.capturing ? kSuccess : get_stream_id(stream, caller.id);
}

class TrackedStream {
  public:
    // Finds or adds the stream's entry, and takes a reference. Null if that fails.
    static TrackedStream* acquire(const CallerStream& caller);
    void release();

    // Zero if it was first met during a capture.
    UniqueId id() const { return id_; }

    // ---- These never call the driver.

    Ticket reached() const { return reached_.load(); }

    // Whether make_wait and wait are likely to succeed.
    bool can_wait_for(Ticket ticket) const;

    // For the stream's own user: whether `promise` will do in place of `record`.
    bool may_put_off_record() const {
        return is_legacy(handle_) || (watched_ && cuda::captures_listed.load() == 0);
    }

    // A ticket that some later record will cover. During a capture it names the work before that.
    Ticket promise() {
        const Ticket ticket = next_.load();
        if (promised_.load() < ticket) raise(promised_, ticket);
        return ticket;
    }

    // ---- For the stream's own user, outside a capture.

    Ticket record();
    Ticket mark() { return may_put_off_record() ? promise() : record(); }

    // ---- For any thread, with any context current.

    // Brings `reached` up to date, as far as `ticket`. Never waits.
    void poll(Ticket ticket);

    // Orders `waiter`, which is not capturing, after at least `ticket`. Returns how far, or zero.
    Ticket make_wait(Stream waiter, Ticket ticket);

    // Blocks the calling thread. It returns early for a ticket that cannot be waited for.
    Result wait(Ticket ticket);

  private:
    friend class StreamRegistry;

    static void raise(std::atomic<Ticket>& value, Ticket least) {
        for (Ticket seen = value.load(); seen < least && !value.compare_exchange_weak(seen, least);)
            continue;
    }

    bool others_may_record() const {
        return is_legacy(handle_) || (watched_ && !destroyed_.load());
    }

    // Runs `use` if the handle is valid and outside any capture, and keeps it so meanwhile.
    void borrow_handle(FunctionRef<void()> use);
    bool ensure_recorded(Ticket ticket);
    bool has_ended_with_context();

    // Fixed at creation.
    TrackedContext* owner_ = nullptr;
    Stream handle_ = nullptr;
    UniqueId id_ = 0;
    pthread_t thread_{};    // whose per-thread stream it is
    bool watched_ = false;  // a hook will see its end
    Handle event_ = nullptr;

    std::atomic<Ticket> next_{1};  // what the next record to begin will cover
    std::atomic<Ticket> promised_{0};
    std::atomic<Ticket> recorded_{0};
    std::atomic<Ticket> reached_{0};

    // Each side sets its own before it reads the other's.
    std::atomic<unsigned> borrowers_{0};
    std::atomic<bool> destroyed_{false};

    // Under the registry's lock.
    unsigned references_ = 1;
    TrackedStream* older_ = nullptr;
};

}  // namespace mlc::stream
