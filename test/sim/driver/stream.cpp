// The entries for streams and events.

#include "stream.hpp"

#include "pool.hpp"

#include <atomic>
#include <thread>

#include "allocation.hpp"
#include "api.hpp"

namespace mlc::sim {
namespace {

constexpr Address kLegacyHandle = 1;
constexpr Address kPerThreadHandle = 2;

constinit thread_local bool per_thread_default = false;
constinit thread_local uint64_t thread_id = 0;

std::shared_ptr<Stream> make_stream(const Context& context, unsigned flags) {
    auto stream = std::make_shared<Stream>();
    stream->context = table<Context>().find(context.handle);
    stream->flags = flags;
    return stream;
}

// Runs on a thread of its own, as on the real driver, and holds the stream until it returns.
Work host_work(std::function<void()> function) {
    return [function, done = std::shared_ptr<std::atomic<bool>>()]() mutable {
        if (!done) {
            done = std::make_shared<std::atomic<bool>>(false);
            std::thread([function, done] {
                function();
                *done = true;
            }).detach();
        }
        return done->load();
    };
}

// The word at `address`, if it is in memory that both the device and the host can reach.
std::shared_ptr<std::uint32_t> shared_word(Address address) {
    const Allocation* allocation = allocation_around(address);
    if (!allocation || allocation->block().file || address % sizeof(std::uint32_t)) return nullptr;
    return {allocation->piece, static_cast<std::uint32_t*>(pointer_to(address))};
}

}  // namespace

void set_per_thread_default(bool per_thread) { per_thread_default = per_thread; }

Result find_stream(Handle handle, std::shared_ptr<Stream>& stream) {
    if (address_of(handle) > kPerThreadHandle) {
        stream = table<Stream>().find(handle);
        return stream ? kSuccess : kInvalidHandle;
    }
    SIM_TRY(check_current());
    const bool legacy = handle ? address_of(handle) == kLegacyHandle : !per_thread_default;
    if (!thread_id) thread_id = next_id();
    auto& slot = current().default_streams[legacy ? 0 : thread_id];
    if (!slot) {
        slot = make_stream(current(), 0);
        slot->legacy = legacy;
    }
    stream = slot;
    return kSuccess;
}

void end_streams_of(Context& context) {
    wait_for(end_of(context));
    const auto remove_if_owned = [&](auto& object) {
        if (object.context.get() == &context) destroy(object);
    };
    table<Stream>().for_each(remove_if_owned);
    table<Event>().for_each(remove_if_owned);
    context.default_streams.clear();
}

Result stream_create(Handle& handle, unsigned flags) {
    return stream_create_in(handle, current(), flags);
}

Result stream_create_in(Handle& handle, Context& context, unsigned flags) {
    if (flags > kStreamNonBlocking) return kInvalidValue;
    handle = table<Stream>().add(make_stream(context, flags));
    return kSuccess;
}

Result stream_destroy(Stream& stream) { return stream.handle ? destroy(stream) : kInvalidHandle; }

Result stream_get_id(Stream& stream, uint64_t& id) {
    if (stream.legacy) crash_if_another_thread_captures(*stream.context);
    if (stream.capturing()) return check_not_capturing(stream);
    id = stream.id;
    return kSuccess;
}

Result stream_get_flags(Stream& stream, unsigned& flags) {
    flags = stream.flags;
    return kSuccess;
}

Result stream_get_device(Stream& stream, Device& device) {
    device = stream.context->device;
    return kSuccess;
}

Result stream_get_context(Stream& stream, Handle& context) {
    if (stream.legacy) crash_if_another_thread_captures(*stream.context);
    context = stream.context->handle;
    return kSuccess;
}

Result stream_get_context_v2(Stream& stream, Handle* context, Handle* green) {
    set_optional(context, stream.context->owner().handle);
    set_optional(green, stream.context->parent ? stream.context->handle : nullptr);
    return kSuccess;
}

bool Stream::is_independent() const { return (flags & kStreamNonBlocking) && !has_waited; }

Result stream_query(Stream& stream) {
    SIM_TRY(check_not_capturing(stream));
    SIM_TRY(check_no_strict_capture());
    return poll(end_of(stream)) ? kSuccess : kNotReady;
}

Result stream_synchronize(Stream& stream) {
    SIM_TRY(check_not_capturing(stream));
    SIM_TRY(check_no_strict_capture());
    wait_for(end_of(stream));
    settle(&stream);
    return kSuccess;
}

Result stream_wait_event(Stream& stream, Event& event, unsigned) {
    stream.has_waited = true;
    if (!event.capture || event.capture->ended) return submit_wait(stream, event.positions);
    if (stream.legacy) return kCaptureImplicit;
    stream.capture = event.capture;
    return kSuccess;
}

Result stream_wait_value(Stream& stream, Address address, std::uint32_t value, unsigned flags) {
    enum Condition { kAtLeast, kEqual, kAnd, kNor };
    const auto word = shared_word(address);
    if (!word) return kInvalidValue;
    return submit(stream, [=] {
        const std::uint32_t now = __atomic_load_n(word.get(), __ATOMIC_ACQUIRE);
        switch (flags & kNor) {
            case kAtLeast: return static_cast<std::int32_t>(now - value) >= 0;
            case kEqual: return now == value;
            case kAnd: return (now & value) != 0;
            default: return ~(now | value) != 0;
        }
    });
}

Result stream_write_value(Stream& stream, Address address, std::uint32_t value, unsigned) {
    const auto word = shared_word(address);
    if (!word) return fill_async<std::uint32_t>(address, value, 1, stream);
    return submit(stream, [=] {
        __atomic_store_n(word.get(), value, __ATOMIC_RELEASE);
        return true;
    });
}

Result stream_add_callback(Stream& stream, StreamCallback callback, void* argument, unsigned) {
    if (!callback) return kInvalidValue;
    SIM_TRY(check_not_capturing(stream));
    Handle handle = stream.handle;
    return submit(stream, host_work([=] { callback(handle, kSuccess, argument); }));
}

Result launch_host_function(Stream& stream, void (*function)(void*), void* argument) {
    return function ? submit(stream, host_work([=] { function(argument); })) : kInvalidValue;
}

Result context_synchronize() { return context_synchronize_v2({current()}); }

Result context_synchronize_v2(OrCurrent context) {
    crash_if_another_thread_captures(context.context);
    SIM_TRY(check_no_strict_capture());
    wait_for_context(context.context);
    settle(nullptr);
    return kSuccess;
}

Result context_record_event(OrCurrent context, Event& event) {
    if (&event.context->owner() != &context.context.owner()) return kInvalidHandle;
    crash_if_another_thread_captures(context.context);
    SIM_TRY(check_no_capture_in(context.context));
    ++counters.context_waits;
    event.positions = end_of(context.context);
    event.capture = nullptr;
    return kSuccess;
}

Result event_create(Handle& handle, unsigned flags) {
    constexpr unsigned kInterprocess = 4;
    Event event;
    event.interprocess = (flags & kInterprocess) != 0;
    event.context = table<Context>().find(current().handle);
    handle = add(std::move(event));
    return kSuccess;
}

Result event_destroy(Event& event) { return destroy(event); }

Result event_record(Event& event, Stream& stream) {
    if (&event.context->owner() != &stream.context->owner()) return kInvalidHandle;
    SIM_TRY(submit(stream, [] { return true; }));
    event.positions = end_of(stream);
    event.capture = stream.capturing() ? stream.capture : nullptr;
    return kSuccess;
}

Result event_query(Event& event) {
    if (event.capture && !event.capture->ended) return kCapturedEvent;
    SIM_TRY(check_no_strict_capture());
    return poll(event.positions) ? kSuccess : kNotReady;
}

Result event_synchronize(Event& event) {
    if (const Result state = event_query(event); state != kSuccess && state != kNotReady)
        return state;
    wait_for(Positions(event.positions));  // a copy: it may be recorded again meanwhile
    see_frees(nullptr);
    return kSuccess;
}

}  // namespace mlc::sim
