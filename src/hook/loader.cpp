#include "hook/loader.hpp"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <sys/mman.h>

#include <cstring>

#include "base/os.hpp"
#include "base/strings.hpp"
#include "hook/arch.hpp"
#include "hook/object_refs.hpp"

namespace mlc::hook {
namespace {

using Open = void* (*)(const char*, int);
using CallThunk = void* (*)(const char*, int, Open);

// An object without a soname is known by its file name.
bool is_named(const Object& object, const char* path, const char* soname) {
    const char* const name = object.soname();
    return (name != nullptr ? name : file_name(path)) == soname;
}

// A wrapper, such as a sanitizer's, would be the caller whose search path counts.
Open unwrapped_dlopen() {
    void* const function = from_libc("dlopen");
    return function != nullptr ? reinterpret_cast<Open>(function) : dlopen;
}

// dlopen searches the path of the object that holds its return address, and the main program's if
// none does. So a call from an anonymous page gets the loader's own answer for the program:
// $ORIGIN, hardware subdirectories, the cache and files for other machines included. Where no page
// may be made executable, we call dlopen directly.
__attribute__((no_sanitize("undefined"))) void* dlopen_from_anonymous_page(const char* soname,
                                                                           int mode) {
    const Open open = unwrapped_dlopen();
    char* const page = static_cast<char*>(os::map(0, os::page_size(), PROT_READ | PROT_WRITE));
    if (page == nullptr) return open(soname, mode);

    const Range range = Range::at(address_of(page), os::page_size());
    std::memcpy(page, arch::kCallThunk, sizeof arch::kCallThunk);
    __builtin___clear_cache(page, page + sizeof arch::kCallThunk);
    void* const handle = os::protect(range, PROT_READ | PROT_EXEC)
                             ? reinterpret_cast<CallThunk>(page)(soname, mode, open)
                             : open(soname, mode);
    os::unmap(range);
    return handle;
}

}  // namespace

void* find_loaded(const char* soname) {
    const os::KeepErrno keep_errno;
    ObjectRefs found(
        [&](const Object& object, const char* path) { return is_named(object, path, soname); });
    // If memory ran out, ask the loader. It does the same search first, but may then search files.
    return found.complete() ? found.keep_first()
                            : clear_dlerror_if_null(dlopen(soname, RTLD_LAZY | RTLD_NOLOAD));
}

void* from_libc(const char* name) {
    for (const char* const library : {LIBC_SO, LIBDL_SO}) {
        void* const handle = find_loaded(library);
        if (void* const function =
                handle != nullptr ? clear_dlerror_if_null(dlsym(handle, name)) : nullptr) {
            return function;
        }
    }
    return nullptr;
}

void* open_as_program(const char* soname) {
    const os::KeepErrno keep_errno;
    if (void* const handle = find_loaded(soname)) return handle;
    return clear_dlerror_if_null(dlopen_from_anonymous_page(soname, RTLD_LAZY | RTLD_LOCAL));
}

}  // namespace mlc::hook
