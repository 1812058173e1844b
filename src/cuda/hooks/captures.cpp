#include "cuda/hooks/captures.hpp"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/assert.hpp"
#include "base/bounded_wait.hpp"
#include "base/log.hpp"
#include "base/malloc_ptr.hpp"
#include "base/range.hpp"
#include "cuda/driver.hpp"

namespace mlc::cuda {

constinit Isolated<unsigned> captures_listed;

bool is_any_capture_listed() { return captures_listed.load() != 0; }

namespace {

constexpr Device kAnyDevice = -1;

// The per-thread stream has one handle for all threads and contexts.
struct StreamKey {
    Stream stream = nullptr;
    pthread_t thread{};
    Context context = nullptr;

    bool operator==(const StreamKey&) const = default;
};

struct Capture {
    StreamKey origin;
    Context context = nullptr;
    Device device = kAnyDevice;  // not the context: a wait for one covers its green contexts too
    std::uint64_t number = 0;
    Capture* next = nullptr;
};

constinit Mutex capture_lock;
constinit Capture* captures MLC_GUARDED_BY(capture_lock) = nullptr;
constinit std::uint64_t last_number MLC_GUARDED_BY(capture_lock) = 0;
constinit bool missed_one MLC_GUARDED_BY(capture_lock) = false;  // for lack of memory
constinit std::array<unsigned, 16> holds MLC_GUARDED_BY(capture_lock){};

[[gnu::constructor(101)]] void hold_lock_across_fork() {
    pthread_atfork([]() MLC_UNANALYSED { capture_lock.lock(); },
                   []() MLC_UNANALYSED { capture_lock.unlock(); },
                   []() MLC_UNANALYSED {
                       holds = {};
                       capture_lock.unlock();
                   });
}

unsigned& holds_on(Device device) MLC_REQUIRES(capture_lock) {
    return holds[static_cast<unsigned>(device) % holds.size()];
}

bool is_held(Device device) {
    const Lock lock(capture_lock);
    if (device != kAnyDevice) return holds_on(device) != 0;
    return std::ranges::any_of(holds, [](unsigned count) { return count != 0; });
}

StreamKey key_of(Stream stream) {
    StreamKey key{.stream = stream};
    if (address_of(stream) == kPerThreadStream) {
        key.thread = pthread_self();
        driver()->current_context(&key.context);
    }
    return key;
}

void locate(Stream stream, Capture& capture) {
    capture.origin = key_of(stream);
    Context current = nullptr;
    if (driver()->stream_context(stream, &capture.context) != kSuccess ||
        driver()->current_context(&current) != kSuccess || current != capture.context ||
        driver()->current_device(&capture.device) != kSuccess) {
        capture.device = kAnyDevice;
    }
}

// Returns the capture's number, or zero.
std::uint64_t add_to_list(const Capture& capture) {
    auto* const listed = malloc_object<Capture>();
    const Lock lock(capture_lock);
    captures_listed.store(captures_listed.load() + 1);
    if (listed == nullptr) {
        missed_one = true;
        return 0;
    }
    *listed = capture;
    listed->next = std::exchange(captures, listed);
    return listed->number = ++last_number;
}

void remove_from_list(FunctionRef<bool(const Capture&)> has_ended) {
    Capture* ended = nullptr;
    {
        const Lock lock(capture_lock);
        for (Capture** link = &captures; *link != nullptr;) {
            Capture& capture = **link;
            if (has_ended(capture)) {
                *link = std::exchange(capture.next, std::exchange(ended, &capture));
                captures_listed.store(captures_listed.load() - 1);
            } else {
                link = &capture.next;
            }
        }
    }
    while (ended != nullptr) std::free(std::exchange(ended, ended->next));
}

// Once the call has been made, the handle may be another thread's new stream, in a new capture.
Result remove_if_ended(Stream stream, FunctionRef<Result()> forward,
                       FunctionRef<bool(Result)> has_ended) {
    if (captures_listed.load() == 0) return forward();
    const StreamKey origin = key_of(stream);
    std::uint64_t newest = 0;
    {
        const Lock lock(capture_lock);
        newest = last_number;
    }
    const Result result = forward();
    if (has_ended(result)) {
        remove_from_list([&](const Capture& capture) {
            return capture.origin == origin && capture.number <= newest;
        });
    }
    return result;
}

}  // namespace

bool try_hold_captures(Device device) {
    const Lock lock(capture_lock);
    for (const Capture* capture = captures; capture != nullptr; capture = capture->next) {
        if (capture->device == device || capture->device == kAnyDevice) return false;
    }
    if (!missed_one) ++holds_on(device);
    return !missed_one;
}

void release_captures(Device device) {
    const Lock lock(capture_lock);
    MLC_ASSERT(holds_on(device) != 0);
    --holds_on(device);
}

Result watch_capture_begin(Stream stream, FunctionRef<Result()> forward) {
    if (address_of(stream) == kLegacyStream) return forward();  // which the driver refuses
    Capture capture;
    locate(stream, capture);
    const std::uint64_t number = add_to_list(capture);
    if (!wait_for_a_while([&] { return !is_held(capture.device); })) {
        MLC_DEBUG_LOG("stream %p begins its capture, though the context is being waited for",
                      stream);
    }
    const Result result = forward();
    if (result != kSuccess) {
        remove_from_list([&](const Capture& listed) { return listed.number == number; });
    }
    return result;
}

// Some errors end the capture and some leave it open, so the driver is asked which.
Result watch_capture_end(Stream stream, FunctionRef<Result()> forward) {
    return remove_if_ended(stream, forward, [&](Result result) {
        int status = 0;
        return result == kSuccess ||
               (driver()->is_capturing(stream, &status) == kSuccess && status == 0);
    });
}

Result watch_stream_destroy(Stream stream, FunctionRef<Result()> forward) {
    return remove_if_ended(stream, forward, [](Result result) { return result == kSuccess; });
}

void forget_captures_of(Context context) {
    if (context == nullptr || captures_listed.load() == 0) return;
    remove_from_list([&](const Capture& capture) { return capture.context == context; });
}

}  // namespace mlc::cuda
