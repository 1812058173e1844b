#pragma once

#include "base/function_ref.hpp"
#include "hook/elf_object.hpp"
#include "hook/mmap_vector.hpp"

namespace mlc::hook {

struct ObjectRef {
    Object object;
    void* handle;
};

// Holds a dlopen handle to some of the loaded objects. Taking one waits for any dlopen or dlclose
// under way in another thread, so a pinned object is fully relocated, and it cannot be unloaded.
class ObjectRefs {
  public:
    // `wanted` is a visit of for_each_object. Objects that go before they are pinned are left out.
    explicit ObjectRefs(FunctionRef<bool(const Object&, const char* path)> wanted);
    ~ObjectRefs();
    ObjectRefs(const ObjectRefs&) = delete;
    ObjectRefs& operator=(const ObjectRefs&) = delete;

    static ObjectRefs containing(const void* address);

    // False if memory ran out, so that some may be missing.
    bool complete() const { return complete_; }
    bool empty() const { return refs_.size() == 0; }
    const ObjectRef* begin() const { return refs_.begin(); }
    const ObjectRef* end() const { return refs_.end(); }

    // Holds the first for ever, and returns its handle; null if there is none.
    void* keep_first();

  private:
    MmapVector<ObjectRef> refs_;
    bool complete_ = true;
    bool first_is_kept_ = false;
};

// Discards the message of a failed loader call of ours, which the program would take for its own.
void* clear_dlerror_if_null(void* result);

}  // namespace mlc::hook
