#include "base/state_lock.hpp"

#include <unistd.h>

#include "base/bounded_wait.hpp"
#include "base/thread_id.hpp"

// The C library's support for the destructors of thread-local objects.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" int __cxa_thread_atexit_impl(void (*destructor)(void*), void* object, void* library);
extern "C" [[gnu::visibility("hidden")]] void* __dso_handle;
// NOLINTEND(readability-identifier-naming)

namespace mlc {
namespace {

// `exit` runs such a destructor before any exit handler, however late that was added. It is for the
// main thread, which gets most signals. Any other would also run it when it alone ends.
[[gnu::constructor(101)]] void guard_against_exit() {
    if (thread_id() != getpid()) return;
    __cxa_thread_atexit_impl([](void* /*object*/) { release_abandoned_lock(); }, nullptr,
                             static_cast<void*>(&__dso_handle));
}

}  // namespace

alignas(64) constinit Mutex state_lock;

bool state_lock_comes_free(long microseconds) {
    return wait_for_a_while([] { return !state_lock.is_held(); }, microseconds);
}

void release_abandoned_lock() MLC_UNANALYSED {
    if (!state_lock_comes_free()) state_lock.unlock();
}

}  // namespace mlc
