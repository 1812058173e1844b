// What the adapters share.
#pragma once

#include <atomic>

namespace mlc::adapter {

// Calls mlc_init, the first time. Another library's constructor may reach us before ours has run.
void start();

// Whether a yes-or-no setting is on.
bool is_enabled(const char* setting);

// A handle to a library that is already loaded, in whatever scope; null if it is not. The handle is
// never closed, because we keep pointers into the library.
void* loaded_library(const char* name);

void* find_symbol(void* library, const char* name);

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

}  // namespace mlc::adapter
