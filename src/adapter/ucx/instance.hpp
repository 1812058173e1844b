// A process may hold several instances of UCX: Python's wheels bring their own, under other
// sonames. They all call the same functions of ours, and are told apart by where a call comes from.
#pragma once

#include <pthread.h>

#include <atomic>

#include "adapter/ucx/abi.hpp"
#include "base/text.hpp"

namespace mlc::adapter::ucx {

struct Verdicts;
struct ClientEvent;

// One libucs with its libucm, and all that the adapter keeps for them. It is never destroyed.
struct Instance {
    void* ucs = nullptr;  // a handle
    Instance* next = nullptr;

    // What a call would have reached without us. Those of a very old UCX may be null.
    AddHandler* add_handler = nullptr;
    SetOptions* set_options = nullptr;
    Lookup* lookup = nullptr;
    Update* update = nullptr;
    Remove* remove = nullptr;

    void (*enter)() = nullptr;  // tells the instances apart
    void (*leave)() = nullptr;
    void (*link_handler)(Handler* handler) = nullptr;
    void (*set_external)(int events) = nullptr;
    Link* installers = nullptr;
    void** cache = nullptr;  // UCX's own memtype cache, once it has made one

    // Decided once, on attaching.
    pthread_once_t once = PTHREAD_ONCE_INIT;
    Layout layout{};
    std::atomic<bool> attached{false};
    bool forwarding = false;
    Verdicts* verdicts = nullptr;  // null unless we answer its lookups
    std::atomic<bool> has_looked_up{false};

    Installer installer{};  // accepts or refuses handlers
    Installer plugin{};

    // events.cpp
    Handler first_handler{};
    pthread_once_t allocations_once = PTHREAD_ONCE_INIT;
    pthread_once_t territory_once = PTHREAD_ONCE_INIT;
    bool forwarding_territory = false;
    std::atomic<Callback> cache_callback{nullptr};

    // refusal.cpp
    std::atomic<bool> explained_refusal{false};

    // clients.cpp
    std::atomic<bool> has_client_entries{false};
    std::atomic<ClientEvent*> client_events{nullptr};

    bool is_complete() const;
    bool has_cache() const { return __atomic_load_n(cache, __ATOMIC_ACQUIRE) != nullptr; }
};

// The instance that the code at `caller` was linked with; null if the process has none.
Instance* instance_of(const void* caller);

// The reasons why a lookup of host memory must know its instance. While there is none, it is
// answered at once. Each instance is one until we have answered a lookup of its, and again once a
// client has put entries in its cache.
extern constinit std::atomic<int> reasons_to_ask_instance;

// pthread_once, for a function of the instance.
void run_once(pthread_once_t& once, void (*function)(Instance&), Instance& ucx);

// "1.22", or nothing if it has no libucp to ask.
Text version_of(const Instance& ucx);

// A handle to one of its libraries or modules, whose file name starts so; or null.
void* find_module(const Instance& ucx, const char* prefix);

// Puts it first in UCX's list, ahead of UCX's own installers.
void add_installer(Instance& ucx, Installer& installer);

}  // namespace mlc::adapter::ucx
