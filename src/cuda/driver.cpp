#include "cuda/driver.hpp"

#include <dlfcn.h>

#include "base/log.hpp"
#include "base/os.hpp"
#include "base/shared.hpp"
#include "base/strings.hpp"
#include "base/text.hpp"
#include "hook/loader.hpp"
#include "hook/object_refs.hpp"

namespace mlc::cuda {
namespace {

constinit Driver calls;
constinit Shared<void*> library;
constinit Shared<int> known_version;

constinit std::atomic<bool> has_met_stub{false};
constinit Text first_stub;
constinit Shared<const char*> first_stub_path;

// A profiler's dlsym hands out its own wrappers. Patching those would miss every call that reaches
// the driver by another way.
constinit Shared<void*> unwrapped_dlsym;

void* find_in(void* handle, const char* name) {
    void* address = reinterpret_cast<decltype(&dlsym)>(unwrapped_dlsym.load())(handle, name);
    if (address == nullptr) dlerror();  // the error is ours; do not leave it for the program
    return address;
}

const char* path_of(const void* function) {
    Dl_info object{};
    return dladdr(function, &object) != 0 ? object.dli_fname : kDriverSoname;
}

// The answer is kept for a forked child, and for after the driver has shut down.
Result query_version(const decltype(Driver::get_version)& get_version) {
    int version = 0;
    const Result result = get_version(&version);
    MLC_TRACE_LOG("cuDriverGetVersion: result %d, version %d", result, version);
    if (result == kSuccess) known_version.store(version);
    return result;
}

// Null for a stub, and else the handle is kept. Threads that race through here store the same
// values.
const Driver* bind(void* handle) {
    if (handle == nullptr) return nullptr;
    void* const from_libc = hook::from_libc("dlsym");
    unwrapped_dlsym.store(from_libc != nullptr ? from_libc : reinterpret_cast<void*>(dlsym));
    decltype(Driver::get_version) get_version;
    get_version.bind(find_in(handle, "cuDriverGetVersion"));
    if (query_version(get_version) == kStubLibrary) {
        if (!has_met_stub.exchange(true)) {
            first_stub = Text::format("%s", path_of(get_version.address()));
            first_stub_path.store(first_stub.c_str());
        }
        // A plugin that opens libcuda by a search path of its own would otherwise get the stub.
        dlclose(handle);
        return nullptr;
    }
#define MLC_BIND(name, member, ...) calls.member.bind(find_in(handle, #name));
    MLC_DRIVER_FUNCTIONS(MLC_BIND)
#undef MLC_BIND
    library.store(handle);
    return &calls;
}

// An object without a soname is known by its file name.
bool has_driver_soname(const hook::Object& object, const char* path) {
    return (object.soname() != nullptr ? object.soname() : file_name(path)) == kDriverSoname;
}

}  // namespace

void* Driver::find(const char* name) const { return find_in(library.load(), name); }

const char* Driver::path() const { return path_of(pointer_attributes.address()); }

int Driver::version() const {
    if (known_version.load() == 0) query_version(get_version);
    return known_version.load();
}

const Driver* driver() { return library.load() != nullptr ? &calls : nullptr; }

const char* stub_path() { return first_stub_path.load(); }

const Driver* notice_driver() {
    if (const Driver* known = driver()) return known;
    const os::KeepErrno keep_errno;
    const hook::ObjectRefs loaded(&has_driver_soname);
    for (const hook::ObjectRef& each : loaded) {
        void* const handle =
            hook::ObjectRefs::containing(each.object.dynamic_section()).keep_first();
        if (const Driver* found =
                bind(handle != nullptr ? handle : hook::find_loaded(kDriverSoname)))
            return found;
    }
    if (!loaded.complete()) return bind(hook::find_loaded(kDriverSoname));
    MLC_DEBUG_LOG("no driver is among the loaded objects");
    return nullptr;
}

const Driver* open_driver() {
    if (const Driver* loaded = notice_driver()) return loaded;
    if (has_met_stub.load()) return nullptr;
    MLC_DEBUG_LOG("opening %s by the program's search path", kDriverSoname);
    return bind(hook::open_as_program(kDriverSoname));
}

}  // namespace mlc::cuda
