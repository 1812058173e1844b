#include "pool/lock.hpp"

#include <pthread.h>

#include "base/shared.hpp"
#include "pool/calls.hpp"

namespace mlc::pool {

alignas(kCacheLine) constinit Mutex pool_lock;

namespace {

[[gnu::constructor(101)]] void guard_against_fork() {
    pthread_atfork([]() MLC_UNANALYSED { pool_lock.lock(); },
                   []() MLC_UNANALYSED { pool_lock.unlock(); },
                   []() MLC_UNANALYSED {
                       forswear_calls();
                       pool_lock.unlock();
                   });
}

}  // namespace
}  // namespace mlc::pool
