#include "stream/tracked_stream.hpp"

#include <limits>
#include <utility>

#include "base/assert.hpp"
#include "base/bounded_wait.hpp"
#include "base/log.hpp"
#include "base/malloc_ptr.hpp"

namespace mlc::stream {
namespace {

constinit Mutex registry_lock;
constinit TrackedStream* newest MLC_GUARDED_BY(registry_lock) = nullptr;

[[gnu::constructor(101)]] void hold_lock_across_fork() {
    const auto unlock = []() MLC_UNANALYSED { registry_lock.unlock(); };
    pthread_atfork([]() MLC_UNANALYSED { registry_lock.lock(); }, unlock, unlock);
}

}  // namespace

// The list of tracked streams, and what the hooks do to them.
class StreamRegistry {
  public:
    using Select = FunctionRef<bool(const TrackedStream&)>;

    static TrackedStream* acquire(const CallerStream& caller, TrackedContext& owner) {
        const bool per_thread = address_of(caller.handle) == cuda::kPerThreadStream;
        const bool watched = !is_default(caller.handle) && hooks_see_streams();
        const pthread_t thread = per_thread ? pthread_self() : pthread_t{};
        // Unwatched, a handle may lead to a stream that has ended. That is safe: nobody makes its
        // records any more, so what is promised in its name is just never reached.
        const auto is_callers = [&](const TrackedStream& stream) {
            if (stream.owner_ != &owner) return false;
            if (!caller.capturing) return stream.id_ == caller.id;
            return stream.handle_ == caller.handle && stream.thread_ == thread &&
                   stream.watched_ == watched && !stream.destroyed_.load();
        };
        if (TrackedStream* known = next_after(nullptr, is_callers)) return known;

        MallocPtr<TrackedStream> created(malloc_object<TrackedStream>());
        const ScopedContext scope(owner);
        if (!created || !scope ||
            calls().create_event(&created->event_, cuda::kEventDisableTiming) != kSuccess) {
            return nullptr;
        }
        retain_context(owner);
        created->owner_ = &owner;
        created->handle_ = caller.handle;
        created->id_ = caller.id;
        created->thread_ = thread;
        created->watched_ = watched;
        static constexpr cuda::StreamListener kListener{before_capture, before_destroy};
        cuda::set_stream_listener(kListener);
        // Threads that race here make an entry each, which is as good as one.
        const Lock lock(registry_lock);
        created->older_ = std::exchange(newest, created.get());
        return created.release();
    }

    static void release(TrackedStream* stream) {
        {
            const Lock lock(registry_lock);
            MLC_ASSERT(stream->references_ != 0);
            if (--stream->references_ != 0) return;
            TrackedStream** link = &newest;
            while (*link != stream) link = &(*link)->older_;
            *link = stream->older_;
        }
        if (stream->owner_->is_alive()) calls().destroy_event(stream->event_);
        release_context(*stream->owner_);
        std::free(stream);
    }

  private:
    // Takes a reference.
    static TrackedStream* next_after(const TrackedStream* after, Select select) {
        const Lock lock(registry_lock);
        TrackedStream* stream = after != nullptr ? after->older_ : newest;
        while (stream != nullptr && !select(*stream)) stream = stream->older_;
        if (stream != nullptr) ++stream->references_;
        return stream;
    }

    static void for_each(Select select, FunctionRef<void(TrackedStream&)> action) {
        for (TrackedStream* stream = next_after(nullptr, select); stream != nullptr;) {
            action(*stream);
            release(std::exchange(stream, next_after(stream, select)));
        }
    }

    static bool owes_record(const TrackedStream& stream) {
        return stream.promised_.load() > std::max(stream.recorded_.load(), stream.reached());
    }

    // Any stream may join the capture, unseen, and could not be recorded until that ends. The
    // legacy stream is left alone: a record there would order the blocking streams after each
    // other.
    static void before_capture() {
        for_each(
            [](const TrackedStream& stream) {
                return stream.watched_ && !stream.destroyed_.load() && owes_record(stream);
            },
            [](TrackedStream& stream) {
                const ScopedContext scope(*stream.owner_);
                if (scope) stream.ensure_recorded(stream.promised_.load());
            });
    }

    static void before_destroy(Stream handle) {
        for_each(
            [&](const TrackedStream& stream) {
                return stream.handle_ == handle && stream.watched_ && !stream.destroyed_.load();
            },
            [&](TrackedStream& stream) {
                if (owes_record(stream) && stream.owner_->is_alive() && !is_capturing(handle)) {
                    stream.record();
                }
                stream.destroyed_.store(true);
                wait_for_a_while([&] { return stream.borrowers_.load() == 0; });
            });
    }
};

TrackedStream* TrackedStream::acquire(const CallerStream& caller) {
    TrackedContext* owner = nullptr;
    if (track_stream_context(caller.handle, owner) != MLC_OK) return nullptr;
    TrackedStream* stream = StreamRegistry::acquire(caller, *owner);
    release_context(*owner);
    return stream;
}

void TrackedStream::release() { StreamRegistry::release(this); }

bool TrackedStream::can_wait_for(Ticket ticket) const {
    return ticket <= std::max(recorded_.load(), reached()) ||
           (others_may_record() && cuda::captures_listed.load() == 0);
}

Ticket TrackedStream::record() {
    const Ticket ticket = next_.fetch_add(1);
    if (calls().record_event(event_, handle_) == kSuccess) raise(recorded_, ticket);
    return ticket;
}

void TrackedStream::borrow_handle(FunctionRef<void()> use) {
    ++borrowers_;
    if (others_may_record()) {
        // A capture may be older than the hooks.
        if (const NoCapture no_capture; no_capture && !is_capturing(handle_)) use();
    }
    --borrowers_;
}

bool TrackedStream::ensure_recorded(Ticket ticket) {
    if (recorded_.load() < ticket) borrow_handle([&] { record(); });
    return recorded_.load() >= ticket;
}

bool TrackedStream::has_ended_with_context() {
    if (!owner_->gone.load()) return false;
    reached_.store(std::numeric_limits<Ticket>::max());
    return true;
}

void TrackedStream::poll(Ticket ticket) {
    const ScopedContext scope(*owner_);
    if (has_ended_with_context() || !scope) return;
    const Ticket recorded = recorded_.load();
    if (recorded > reached()) {
        // Recording again would move the event on, and a busy stream would never be caught up with.
        if (calls().query_event(event_) != kSuccess) return;
        raise(reached_, recorded);
    }
    if (ticket <= reached()) return;
    borrow_handle([&] {
        // A fresh event takes a while to be reached, even on an idle stream.
        const Ticket covered = next_.fetch_add(1);
        if (calls().query_stream(handle_) == kSuccess) {
            raise(reached_, covered);
        } else {
            record();
        }
    });
}

Ticket TrackedStream::make_wait(Stream waiter, Ticket ticket) {
    if (ticket <= reached()) return reached();
    if (const ScopedContext scope(*owner_); !scope || !ensure_recorded(ticket)) {
        return has_ended_with_context() ? reached() : 0;
    }
    const Ticket recorded = recorded_.load();
    MLC_TRACE_LOG("stream %p waits for stream %p (id %llu)", waiter, handle_, id_);
    const auto enqueue = [&] { return calls().wait_event(waiter, event_, 0) == kSuccess; };
    if (!is_legacy(waiter)) return enqueue() ? recorded : 0;
    // Any use of the legacy stream invalidates a capture on a blocking stream.
    const NoCapture no_capture;
    return no_capture && enqueue() ? recorded : 0;
}

Result TrackedStream::wait(Ticket ticket) {
    if (ticket <= reached()) return kSuccess;
    const ScopedContext scope(*owner_);
    if (has_ended_with_context() || !scope) return kSuccess;
    ensure_recorded(ticket);
    const Ticket recorded = recorded_.load();
    const Result result = calls().synchronize_event(event_);
    if (result == kSuccess) raise(reached_, recorded);
    return result;
}

}  // namespace mlc::stream
