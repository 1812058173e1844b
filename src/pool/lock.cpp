#include "pool/lock.hpp"

#include <pthread.h>

#include "base/shared.hpp"

namespace mlc::pool {

alignas(kCacheLine) constinit Mutex pool_lock;

namespace {

[[gnu::constructor(101)]] void hold_lock_across_fork() {
    const auto unlock = []() MLC_UNANALYSED { pool_lock.unlock(); };
    pthread_atfork([]() MLC_UNANALYSED { pool_lock.lock(); }, unlock, unlock);
}

}  // namespace
}  // namespace mlc::pool
