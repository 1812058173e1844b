// What every call passes on its way from an entry to the function behind it: the counters, the
// tests' traps, the checks of state and arguments, and the lock.
#pragma once

#include <atomic>
#include <span>

#include "core.hpp"

namespace mlc::sim {

enum class Needs { kNothing, kDriver, kContext };

struct Entry {
    const char* symbol;
    const char* name;
    void (*address)();
    int since;
    Needs needs;
    bool per_thread;
    std::atomic<uint64_t> calls{0};
    std::atomic<uint64_t> errors{0};
};

std::span<Entry> entries();

// `body` runs under the lock, unless the entry needs nothing.
Result pass_gate(Entry& entry, Result (*body)(void*), void* arguments);

}  // namespace mlc::sim
