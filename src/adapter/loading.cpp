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
#include <unistd.h>

#include <atomic>

#include "adapter/mpich/attach.hpp"
#include "adapter/outcome.hpp"
#include "adapter/presence.hpp"
#include "adapter/routing.hpp"
#include "base/os.hpp"
#include "cuda/fork_guard.hpp"
#include "hook/interpose/exports.hpp"
#include "hook/interpose/imports.hpp"
#include "hook/interpose/symbols.hpp"
#include "hook/load_count.hpp"
#include "transfer/overrides.hpp"

namespace mlc::adapter {
namespace {

constexpr const char* kNotice = "__gmon_start__";

// Instrumented code cannot run before its sanitizer has started.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr bool kIsInstrumented = true;
#elif defined(__has_feature)
constexpr bool kIsInstrumented =  // NOLINTNEXTLINE(misc-redundant-expression): both may be 0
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

void* global_notice() { return hook::find_symbol(hook::loaded_library(nullptr), kNotice); }

// Whether every object that is loaded from now on will call us.
bool hears_of_loads() { return was_notified && hook::is_ours(global_notice()); }

[[gnu::noinline]] void on_load() {
    const os::KeepErrno keep_errno;
    const cuda::ForkDelay fork_delay;
    if (hook::load_count() == loads_served) return;
    const bool may_withdraw = loads_served == 0 && hears_of_loads();
    Presence presence;
    std::optional<Text> obstacle;
    hook::with_load_order(loads_served, [&](const hook::LoadOrder& order, std::uint64_t loads) {
        const bool is_first = loads_served.exchange(loads) == 0;
        if (is_first) came_too_late = has_software_ahead(order);
        if (may_withdraw) hook::withdraw_idle_exports(order);
        if (hook::has_fresh_originals(order)) {
            has_any_original = true;
            hook::restore_needed_exports(order);
        }
        if (is_first || has_any_original) obstacle = hook::redirect_imports(order);
        mpich::await_start(order);
        look_for_mpi(order);
        presence = Presence(order);
    });
    if (!may_report) return;
    presence.report(obstacle ? obstacle->c_str() : nullptr);
    route_mpi_calls(/*is_running=*/false);
}

// A library that is linked with us may have been opened locally, as Python opens an extension. The
// components that its MPI opens later would not see us. An MPI or UCX that came before us, as UCX
// does before its plugin, may have run already, and stays as it is.
void join_global_scope() {
    Dl_info self{};
    if (came_too_late || global_notice() != nullptr || dladdr(&loads_served, &self) == 0) return;
    if (dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL) == nullptr) dlerror();
    if (!hears_of_loads()) return;
    hook::with_load_order(loads_served, [](const hook::LoadOrder& order, std::uint64_t) {
        hook::withdraw_idle_exports(order);
    });
}

Presence presence_of_all() {
    Presence presence;
    hook::with_load_order(loads_served, [&](const hook::LoadOrder& order, std::uint64_t) {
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
    transfer::serve_transports();  // before the program makes a stream
    may_report = true;
    presence_of_all().report(nullptr);
    route_mpi_calls(/*is_running=*/true);
}

// The report is written after this. In the child of a fork, the loader's list lock may be held for
// good.
[[gnu::destructor]] void report_unheard_loads() {
    if (came_too_late || getpid() != process || hook::load_count() == loads_served) return;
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
