// Finds functions and variables in the libraries that are already loaded.
#pragma once

#include <atomic>
#include <cstddef>

namespace mlc::hook {

// A handle to a library that is already loaded, in any scope; null if it is not. The handle is
// never closed, because we keep pointers into the library.
void* loaded_library(const char* name);

void* find_symbol(void* library, const char* name);

// A program that names a library's variable gets a copy of it, which is then the one in use.
void* find_variable(void* library, const char* name);

// A handle to the loaded object that holds `address`, or null.
void* library_at(const void* address);

// Of the exported function or variable at `address`; 0 if there is none.
std::size_t size_of_symbol(const void* address);

// Whether `address` lies in this library.
bool is_ours(const void* address);

template <class Pointer>
bool bind(void* library, const char* name, Pointer& pointer) {
    pointer = reinterpret_cast<Pointer>(find_symbol(library, name));
    return pointer != nullptr;
}

// The function `name` that the code at `caller` would have reached without us, or null. Its library
// stays loaded. This takes the loader's lock, so keep the answer.
void* original_for(const char* name, const void* caller);

// The function that one of ours interposes, as its first caller would have found it. After a tail
// call the caller is not known, so the last resort is the library that usually has it.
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

}  // namespace mlc::hook
