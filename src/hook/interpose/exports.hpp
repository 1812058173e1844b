// The functions that this library exports to stand in front of another's.
//
// A program may ask whether it has UCX or Open MPI, by dlsym or a weak reference. So that we do not
// answer for them, an export is withdrawn for as long as no other object defines its name.
// Everything here is called under the loader's list lock.
#pragma once

#include "hook/interpose/load_order.hpp"
#include "hook/mmap_vector.hpp"

namespace mlc::hook {

// All of them, withdrawn or not.
class Interposers {
  public:
    explicit Interposers(const LoadOrder& order);

    bool complete() const { return list_.complete(); }  // false if memory ran out

    const void* find(const char* name) const;  // null if we do not stand in front of it

  private:
    struct Interposer {
        const char* name;
        const void* function;
    };

    MmapVector<Interposer> list_;
};

// Whether a fresh object defines a function that we stand in front of.
bool has_fresh_originals(const LoadOrder& order);

// If the symbol table cannot be written, both leave it as it is.
void withdraw_idle_exports(const LoadOrder& order);
void restore_needed_exports(const LoadOrder& order);

}  // namespace mlc::hook
