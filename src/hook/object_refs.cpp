#include "hook/object_refs.hpp"

#include <dlfcn.h>
#include <link.h>

#include <cstring>

namespace mlc::hook {
namespace {

// Null if the object was unloaded, even if its file has been loaded again elsewhere.
void* acquire(const Object& object, const char* path) {
    void* const handle =
        clear_dlerror_if_null(dlopen(*path != '\0' ? path : nullptr, RTLD_LAZY | RTLD_NOLOAD));
    if (handle == nullptr) return nullptr;
    const link_map* map = nullptr;
    if (dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0 &&
        map->l_addr == object.bias() && map->l_ld == object.dynamic_section()) {
        return handle;
    }
    dlclose(handle);
    return nullptr;
}

}  // namespace

// dlopen takes the loader's two locks in the opposite order to a call from within the visit, so the
// objects are only noted there. Their paths are copied, because unloading an object frees its path.
ObjectRefs::ObjectRefs(FunctionRef<bool(const Object&, const char*)> wanted) {
    MmapVector<Object> objects;
    MmapVector<char> paths;
    for_each_object([&](const Object& object, const char* path) {
        if (!wanted(object, path)) return;
        objects.add(object);
        for (const char character : std::span(path, std::strlen(path) + 1)) paths.add(character);
    });
    complete_ = objects.complete() && paths.complete();
    if (!complete_) return;

    const char* path = paths.begin();
    for (const Object& object : objects) {
        void* const handle = acquire(object, path);
        if (handle != nullptr && !refs_.add({object, handle})) dlclose(handle);
        path += std::strlen(path) + 1;
    }
    complete_ = refs_.complete();
}

ObjectRefs::~ObjectRefs() {
    for (const ObjectRef& ref : refs_) {
        if (&ref != begin() || !first_is_kept_) dlclose(ref.handle);
    }
}

ObjectRefs ObjectRefs::containing(const void* address) {
    return ObjectRefs([&](const Object& object, const char*) { return object.contains(address); });
}

void* ObjectRefs::keep_first() {
    first_is_kept_ = true;
    return empty() ? nullptr : begin()->handle;
}

void* clear_dlerror_if_null(void* result) {
    if (result == nullptr) dlerror();  // NOLINT(concurrency-mt-unsafe): it is per thread
    return result;
}

}  // namespace mlc::hook
