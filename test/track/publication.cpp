// Hands plain data from one thread to another through each primitive that promises to order it.
// x86-64 would order it anyway, so this is for ThreadSanitizer, which goes by what the source says.
#include <pthread.h>
#include <sched.h>

#include "base/mutex.hpp"
#include "base/shared.hpp"

namespace {

// ThreadSanitizer remembers only a few accesses to each 8 bytes, and a flag's would push out those
// of the data beside it.
alignas(8) int published;
alignas(8) mlc::Shared<bool> ready;

alignas(8) int guarded;
alignas(8) mlc::Mutex mutex;
alignas(8) std::atomic<bool> unlocked;

void* write(void* /*unused*/) {
    published = 1;
    ready.store(true);
    {
        const mlc::Lock lock(mutex);
        guarded = 1;
    }
    unlocked.store(true, std::memory_order_relaxed);
    return nullptr;
}

}  // namespace

int main() {
    pthread_t writer{};
    pthread_create(&writer, nullptr, write, nullptr);
    while (!ready.load()) sched_yield();
    int sum = published;
    while (!unlocked.load(std::memory_order_relaxed)) sched_yield();
    {
        const mlc::Lock lock(mutex);
        sum += guarded;
    }
    pthread_join(writer, nullptr);
    return sum == 2 ? 0 : 1;
}
