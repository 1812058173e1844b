// What the adapters share.
#pragma once

#include <atomic>

#include "memlocus.h"

namespace mlc::adapter {

// Calls mlc_init, the first time. Another library's constructor may reach us before ours has run.
void start();

mlc_state_t state();

// Says in the log, and in the report, what became of an adapter.
struct Outcome {
    const char* adapter;
    bool in_effect;
    mlc_log_level_t level = MLC_LOG_INFO;
};
[[gnu::format(printf, 2, 3)]] void report_outcome(Outcome outcome, const char* pattern, ...);

// Whether a setting is anything but "no".
bool is_enabled(const char* setting);

// A handle to a library that is already loaded, in whatever scope; null if it is not. The handle is
// never closed, because we keep pointers into the library.
void* loaded_library(const char* name);

void* find_symbol(void* library, const char* name);

// A program that names a library's variable gets a copy of it, which is then the one in use.
void* find_variable(void* library, const char* name);

// A handle to the loaded object that holds `address`, or null.
void* library_at(const void* address);

// Whether `address` lies in this library.
bool is_ours(const void* address);

template <class Pointer>
bool bind(void* library, const char* name, Pointer& pointer) {
    pointer = reinterpret_cast<Pointer>(find_symbol(library, name));
    return pointer != nullptr;
}

// The function that one of ours stands in front of. RTLD_NEXT cannot see into a library that was
// opened locally, as Open MPI opens UCX and Python opens Open MPI, so we also look where the caller
// would have, and then in the library that usually has it.
class Original {
  public:
    constexpr Original(const char* name, const char* soname) : name_(name), soname_(soname) {}

    template <class Function>
    Function* get(const void* caller) {
        void* known = address_.load(std::memory_order_acquire);
        return reinterpret_cast<Function*>(known != nullptr ? known : find(caller));
    }

  private:
    void* find(const void* caller);

    const char* name_;
    const char* soname_;
    std::atomic<void*> address_{};
};

// Describes a range, as mlc_query does.
struct Buffer : mlc_info_t {
    Buffer(const void* address, std::size_t size) {  // NOLINT(*-member-init): mlc_query fills it
        struct_size = sizeof(mlc_info_t);
        status = mlc_query(address, size, this);
    }

    // Pinned memory without a context is a VMM mapping or a pool, which the CPU may be unable to
    // read.
    bool is_plain_host() const {
        return status == MLC_OK &&
               (kind == MLC_KIND_HOST || (kind == MLC_KIND_PINNED && context != nullptr));
    }

    // Within a node, UCX and Open MPI export a buffer by legacy IPC, or by a fabric handle.
    void report_transfer(const void* address, std::size_t size) const {
        const bool fabric = (capabilities & MLC_CAP_HANDLE_FABRIC) != 0;
        mlc_report_transfer(address, size,
                            1U << MLC_PATH_LEGACY_IPC | (fabric ? 1U << MLC_PATH_HANDLE : 0));
    }

    mlc_status_t status;
};

}  // namespace mlc::adapter
