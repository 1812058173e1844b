#include "cuda/driver.hpp"

#include <dlfcn.h>

#include "base/log.hpp"
#include "base/os.hpp"
#include "base/shared.hpp"
#include "hook/load_count.hpp"
#include "hook/loader.hpp"

namespace mlc::cuda {
namespace {

constexpr const char* kSoname = "libcuda.so.1";

constinit Driver calls;
constinit Shared<void*> library;
constinit Shared<std::uint64_t> loads_at_last_look;
constinit Shared<int> known_version;

// A profiler's dlsym hands out its own wrappers. Patching those would miss every call that reaches
// the driver by another way.
constinit Shared<void*> unwrapped_dlsym;

void* find_in(void* handle, const char* name) {
    void* address = reinterpret_cast<decltype(&dlsym)>(unwrapped_dlsym.load())(handle, name);
    if (address == nullptr) dlerror();  // the error is ours; do not leave it for the program
    return address;
}

// Threads that race through here store the same values.
const Driver* bind(void* handle) {
    if (handle == nullptr) return nullptr;
    void* const from_libc = hook::from_libc("dlsym");
    unwrapped_dlsym.store(from_libc != nullptr ? from_libc : reinterpret_cast<void*>(dlsym));
#define MLC_BIND(name, member, ...) calls.member.bind(find_in(handle, #name));
    MLC_DRIVER_FUNCTIONS(MLC_BIND)
#undef MLC_BIND
    library.store(handle);
    return &calls;
}

// The answer is kept for a forked child, and for after the driver has shut down.
Result query_version() {
    int version = 0;
    const Result result = calls.get_version(&version);
    MLC_TRACE_LOG("cuDriverGetVersion: result %d, version %d", result, version);
    if (result == kSuccess) known_version.store(version);
    return result;
}

}  // namespace

void* Driver::find(const char* name) const { return find_in(library.load(), name); }

const char* Driver::path() const {
    Dl_info object{};
    return dladdr(pointer_attributes.address(), &object) != 0 ? object.dli_fname : kSoname;
}

int Driver::version() const {
    if (known_version.load() == 0) query_version();
    return known_version.load();
}

bool Driver::is_stub() const { return query_version() == kStubLibrary; }

const Driver* driver() { return library.load() != nullptr ? &calls : nullptr; }

bool driver_may_have_arrived() { return !hook::load_count_is(loads_at_last_look.load()); }

// The count is read first, so that a load during the search leads to another search.
const Driver* notice_driver() {
    if (const Driver* known = driver()) return known;
    const std::uint64_t loads = hook::load_count();
    if (loads == loads_at_last_look.load()) return nullptr;
    const os::KeepErrno keep_errno;
    const Driver* found = bind(hook::find_loaded(kSoname));
    MLC_DEBUG_LOG("%s is %s", kSoname,
                  found != nullptr ? "loaded" : "not among the loaded objects");
    if (found == nullptr) loads_at_last_look.store(loads);
    return found;
}

const Driver* open_driver() {
    if (const Driver* loaded = notice_driver()) return loaded;
    MLC_DEBUG_LOG("opening %s by the program's search path", kSoname);
    return bind(hook::open_as_program(kSoname));
}

}  // namespace mlc::cuda
