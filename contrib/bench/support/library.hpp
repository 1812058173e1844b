// Libraries that are opened at run time, and the check that ends a benchmark gone wrong.
#pragma once

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>

namespace mlc::bench {

inline void require(bool condition, const char* otherwise) {
    if (condition) return;
    std::fprintf(stderr, "benchmark failed: %s\n", otherwise);
    std::_Exit(EXIT_FAILURE);
}

class Library {
  public:
    explicit Library(const char* name) : handle_(loaded(dlopen(name, RTLD_NOW | RTLD_GLOBAL))) {}

    // The library's own definition, never one that a preloaded library puts in front of it.
    template <typename Function>
    Function* find(const char* name) const {
        return reinterpret_cast<Function*>(loaded(dlsym(handle_, name)));
    }

    bool has(const char* name) const { return dlsym(handle_, name) != nullptr; }

  private:
    static void* loaded(void* result) {
        if (result == nullptr) require(false, dlerror());
        return result;
    }

    void* handle_;
};

}  // namespace mlc::bench
