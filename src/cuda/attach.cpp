#include "cuda/attach.hpp"

#include <pthread.h>

#include <atomic>

#include "base/assert.hpp"
#include "base/bounded_wait.hpp"
#include "base/log.hpp"
#include "base/os.hpp"
#include "config/options.hpp"
#include "cuda/describe.hpp"
#include "cuda/fork_guard.hpp"
#include "cuda/forwarding.hpp"
#include "cuda/hooks/install.hpp"
#include "cuda/hooks/mmap_hooks.hpp"
#include "cuda/other_drivers.hpp"
#include "hook/load_count.hpp"
#include "hook/load_watch.hpp"
#include "hook/object_refs.hpp"
#include "track/mode.hpp"

namespace mlc::cuda {
namespace {

using track::mode;
using track::Mode;

constinit Shared<bool> init_was_called;
constinit Shared<bool> attached;
constinit std::atomic<bool> installing{false};
constinit Shared<bool> watches_territory;
constinit Shared<std::uint64_t> loads_at_last_look;

// One thread installs at a time. This is not a lock: a thread that is refused goes on, and its
// lookups ask the driver until the other has finished.
bool try_begin_install() { return !installing.exchange(true, std::memory_order_acquire); }

void end_install() {
    MLC_ASSERT(installing.load());
    installing.store(false, std::memory_order_release);
}

// For a fork that stopped waiting for an installation. The child can run with half of one, because
// the mode has not been entered, but it cannot safely start it again.
[[gnu::constructor(101)]] void abandon_installation_in_children() {
    pthread_atfork(nullptr, nullptr, [] {
        if (installing.exchange(false)) attached.store(true);
    });
}

// Patched code will lead into this object, which may be somebody's plugin that links us statically.
bool stay_loaded() {
    hook::ObjectRefs self = hook::ObjectRefs::containing(&attached);
    self.keep_first();
    return self.complete();
}

// No hook sees what another driver maps. The loader may be the caller.
void check_for_other_drivers() {
    const std::optional<Text> other = look_for_other_drivers();
    if (!other) return;
    if (watches_territory.load()) return track::give_up_territory(*other);
    track::assume_no_driver(false);
}

// A lookup that the tables answer runs none of our code, so they may be believed only if this
// works.
bool hear_of_loads() {
    const auto refusal = hook::watch_loads([] {
        const ForkDelay fork_delay;
        check_for_other_drivers();
        return hook::load_count();
    });
    if (refusal) MLC_DEBUG_LOG("each lookup must check for new libraries: %s", refusal->c_str());
    return !refusal;
}

// A machine that has the stub is unlikely to get a driver, so its lookups need not look for one.
void attach_to_stub() {
    if (!options().events || options().hooks == 0 || !stay_loaded() || !hear_of_loads()) return;
    hook::with_loader_lock(
        [] { track::assume_no_driver(driver() == nullptr && !look_for_other_drivers()); });
}

// Installs what the settings ask for and the process allows. Returns why that is less than usual.
Text install(const Driver& cuda, Mode& mode) {
    const Options& settings = options();
    if (!settings.events) return Text::format("UCX_MEM_EVENTS is no");
    if (settings.hooks == 0) return Text::format("UCX_MEM_CUDA_HOOK_MODE is none");
    // A child inherits none of the driver's mappings, so its territory would leave them out.
    if (has_parent_used_driver()) return Text::format("this is a forked child of a CUDA process");
    if (!stay_loaded()) return Text::format("out of memory");

    if (const auto refusal = watch_territory(cuda)) {
        log(MLC_LOG_WARN,
            "cannot watch the driver's address space (%s); every lookup asks the driver",
            refusal->c_str());
        return *refusal;
    }
    watches_territory.store(true);
    mode.polls_loader = !hear_of_loads();
    check_for_other_drivers();
    mode.cache_enabled = settings.cache;
    Text reason = settings.cache ? Text() : Text::format("UCX_MEMTYPE_CACHE is no");

    if ((settings.hooks & MLC_HOOKS_BISTRO) == 0) {
        reason = Text::format("UCX_MEM_CUDA_HOOK_MODE is reloc");
    } else if (const auto refusal = install_entry_hooks(cuda)) {
        reason = *refusal;
        log(MLC_LOG_DIAG, "cannot patch the driver (%s); GPU pointers are checked with it",
            reason.c_str());
    } else {
        mode.hooks |= MLC_HOOKS_BISTRO;
    }

    if ((settings.hooks & MLC_HOOKS_BISTRO) != 0) detect_forwarding_after_init(cuda);

    if ((settings.hooks & MLC_HOOKS_RELOC) != 0 || !mode.frees_complete()) {
        if (const auto refusal = install_import_hooks(cuda)) {
            reason = *refusal;
            log(MLC_LOG_DIAG, "cannot redirect import slots (%s)", reason.c_str());
        } else {
            mode.hooks |= MLC_HOOKS_RELOC;
        }
    }
    // Only a hooked allocation can show that the territory is incomplete.
    mode.territory_proven = mode.hooks != 0;
    return reason;
}

void attach_to(const Driver& cuda) {
    MLC_ASSERT(installing.load() && !attached.load());
    Mode mode;
    const Text reason = install(cuda, mode);
    MLC_DEBUG_LOG("installed the hooks of mode %s%s%s", mode.name(), reason.empty() ? "" : ": ",
                  reason.c_str());
    track::enter_mode(mode, reason);
    attached.store(true);
    describe(0);  // learns whether CUDA is in use, in case we fork
    log(MLC_LOG_INFO, "attached to %s in mode %s", cuda.path(), mode.name());
}

// Out of line, so that lookups with no driver do not pay for its frame. The count is read first, so
// that a load during the search leads to another search.
[[gnu::noinline]] void look_at_loads() {
    const os::KeepErrno keep_errno;
    const ForkDelay fork_delay;
    const std::uint64_t loads = hook::load_count();
    if (loads == loads_at_last_look.load()) return;
    const Driver* cuda = notice_driver();
    check_for_other_drivers();
    loads_at_last_look.store(loads);
    if (cuda == nullptr || attached.load() || !init_was_called.load() || !try_begin_install())
        return;
    if (!attached.load()) attach_to(*cuda);
    end_install();
}

}  // namespace

void attach() {
    const os::KeepErrno keep_errno;
    const ForkDelay fork_delay;
    options();
    init_was_called.store(true);
    const Driver* cuda = open_driver();
    if (cuda == nullptr) {
        const bool is_stub = stub_path() != nullptr;
        track::note_no_driver(is_stub ? "the driver is the toolkit's stub"
                                      : "there is no CUDA driver");
        if (is_stub && try_begin_install()) {
            attach_to_stub();
            end_install();
        }
        return log(MLC_LOG_INFO, "no CUDA driver: all memory is host memory");
    }

    if (!wait_for_a_while(try_begin_install)) {
        MLC_DEBUG_LOG("another thread is still installing the hooks; going on without them");
        return;
    }
    if (!attached.load()) {
        attach_to(*cuda);
    } else if ((mode().hooks & MLC_HOOKS_RELOC) != 0) {
        // For objects loaded since. A refusal changes nothing.
        const auto refusal = install_import_hooks(*cuda);
        MLC_DEBUG_LOG("redirecting new import slots: %s", refusal ? refusal->c_str() : "done");
    }
    end_install();
}

void attach_if_driver_arrived() {
    if (!hook::load_count_is(loads_at_last_look.load())) look_at_loads();
}

mlc_state_t state() {
    attach_if_driver_arrived();
    const Driver* cuda = driver();
    const Mode now = mode();
    return {.struct_size = sizeof(mlc_state_t),
            .mode = now.name(),
            .reason = track::mode_reason(),
            .driver_path = cuda != nullptr ? cuda->path() : stub_path(),
            .driver_version = cuda != nullptr ? cuda->version() : 0,
            .hooks = now.hooks_in_force()};
}

}  // namespace mlc::cuda
