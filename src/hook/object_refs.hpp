#pragma once

#include "base/function_ref.hpp"
#include "base/private.hpp"
#include "hook/elf_object.hpp"
#include "hook/mmap_vector.hpp"

namespace mlc::hook {

struct ObjectRef {
    Object object;
    void* handle;
};

// Holds a dlopen handle to some of the loaded objects. Taking one waits for any dlopen or dlclose
// under way in another thread, so each object here is fully relocated, and it cannot be unloaded.
class ObjectRefs {
  public:
    // `wanted` is called from for_each_object, and must follow its rules. An object that is
    // unloaded before its handle is taken is left out.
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

    // Keeps the first object loaded permanently, and returns its handle; null if there is none.
    void* keep_first();

  private:
    MmapVector<ObjectRef> refs_;
    bool complete_ = true;
    bool first_is_kept_ = false;
};

// Returns `result`. If that is null, clears dlerror(), so that the program does not see our error.
MLC_PRIVATE void* clear_dlerror_if_null(void* result);

}  // namespace mlc::hook
