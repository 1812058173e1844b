// Keeps the adapters in front of the MPI, however and whenever it is loaded.
//
// The start-up code of every shared library (crti.o) calls __gmon_start__ if any object defines it.
// No library does, so even under RTLD_DEEPBIND the call comes here: after all that one dlopen
// brings has been relocated, and before the first of its constructors. Unlike a wrapper of dlopen,
// this changes no caller and no search path; unlike an audit library, it also serves a program that
// is linked with us; unlike the debugger's rendezvous, it patches none of the loader's code.
//
// Nothing on this path may open another object, even with RTLD_NOLOAD: that would run its
// constructors out of turn. Nor has memlocus necessarily started.
#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <atomic>

#include "adapter/core_access.hpp"
#include "adapter/exports.hpp"
#include "adapter/imports.hpp"
#include "adapter/mpich/attach.hpp"
#include "adapter/presence.hpp"
#include "adapter/symbols.hpp"
#include "base/os.hpp"
#include "hook/mmap_vector.hpp"

namespace mlc::adapter {
namespace {

constexpr const char* kNotice = "__gmon_start__";

// Instrumented code cannot run before its sanitizer has started.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr bool kIsInstrumented = true;
#elif defined(__has_feature)
constexpr bool kIsInstrumented =
    __has_feature(address_sanitizer) || __has_feature(thread_sanitizer);
#else
constexpr bool kIsInstrumented = false;
#endif

constinit bool is_constructed = false;
constinit pid_t process = 0;
constinit bool was_notified = false;
constinit std::atomic<bool> may_report{false};  // the log may open objects until it has started
constinit std::atomic<std::uint64_t> loads_served{0};

// Guarded by the loader's list lock.
constinit bool has_any_original = false;
constinit bool came_too_late = false;

std::uint64_t count_loads() {
    std::uint64_t count = 0;
    dl_iterate_phdr(
        [](dl_phdr_info* info, std::size_t, void* result) {
            *static_cast<std::uint64_t*>(result) = info->dlpi_adds;
            return 1;
        },
        &count);
    return count;
}

// Visits the objects under the loader's list lock, at a moment when none is half relocated. Does
// nothing if there is no memory.
void with_load_order(FunctionRef<void(const LoadOrder&, std::uint64_t loads)> visit) {
    for (bool is_settled = false; !is_settled;) {
        const std::uint64_t loads = count_loads();
        Dl_info unused{};
        dladdr(nullptr, &unused);  // waits for a dlopen in another thread
        hook::with_loader_lock([&] {
            is_settled = count_loads() == loads;
            if (!is_settled) return;
            hook::MmapVector<hook::Object> objects;
            hook::for_each_object(
                [&](const hook::Object& object, const char* /*path*/) { objects.add(object); });
            if (!objects.complete()) return;
            const LoadOrder::Objects all(objects.begin(), objects.size());
            const auto self = std::ranges::find_if(
                all, [](const hook::Object& object) { return object.contains(&loads_served); });
            const std::size_t fresh = std::min<std::size_t>(all.size(), loads - loads_served);
            visit({all, all.last(fresh), &*self}, loads);
        });
    }
}

void* global_notice() { return find_symbol(loaded_library(nullptr), kNotice); }

// Whether every object that is loaded from now on will call us.
bool hears_of_loads() { return was_notified && is_ours(global_notice()); }

[[gnu::noinline]] void on_load() {
    if (count_loads() == loads_served) return;
    const os::KeepErrno keep_errno;
    const bool may_withdraw = loads_served == 0 && hears_of_loads();
    Presence presence;
    std::optional<Text> obstacle;
    with_load_order([&](const LoadOrder& order, std::uint64_t loads) {
        const bool is_first = loads_served.exchange(loads) == 0;
        if (is_first) came_too_late = has_software_ahead(order);
        if (may_withdraw) withdraw_idle_exports(order);
        if (has_fresh_originals(order)) {
            has_any_original = true;
            restore_needed_exports(order);
        }
        if (is_first || has_any_original) obstacle = redirect_imports(order);
        mpich::await_start(order);
        presence = Presence(order);
    });
    if (may_report) presence.report(obstacle ? obstacle->c_str() : nullptr);
}

// A library that is linked with us may have been opened locally, as Python opens an extension. The
// components that its MPI opens later would not see us. An MPI or UCX that came before us, as UCX
// does before its plugin, may have run already, and stays as it is.
void join_global_scope() {
    Dl_info self{};
    if (came_too_late || global_notice() != nullptr || dladdr(&loads_served, &self) == 0) return;
    if (dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL) == nullptr) dlerror();
    if (!hears_of_loads()) return;
    with_load_order([](const LoadOrder& order, std::uint64_t) { withdraw_idle_exports(order); });
}

Presence presence_of_all() {
    Presence presence;
    with_load_order([&](const LoadOrder& order, std::uint64_t) {
        presence = Presence({order.all, order.all, order.self});
    });
    return presence;
}

// Attaching before the program's first CUDA call keeps the territory exact.
[[gnu::constructor]] void construct() {
    const os::KeepErrno keep_errno;
    is_constructed = true;
    process = getpid();
    on_load();
    join_global_scope();
    start();
    may_report = true;
    presence_of_all().report(nullptr);
}

// The report is written after this. In the child of a fork, the loader's list lock may be held for
// good.
[[gnu::destructor]] void report_unheard_loads() {
    if (came_too_late || getpid() != process || count_loads() == loads_served) return;
    presence_of_all().report("it was loaded unannounced, as happens in a program built with -pg",
                             MLC_LOG_DIAG);
}

}  // namespace

// NOLINTNEXTLINE(*-reserved-identifier,cert-dcl*,readability-identifier-naming)
extern "C" MLC_API __attribute__((no_sanitize("address", "thread"))) void __gmon_start__() {
    was_notified = true;
    if (is_constructed || !kIsInstrumented) on_load();
}

}  // namespace mlc::adapter
