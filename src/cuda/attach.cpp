#include "cuda/attach.hpp"

#include <pthread.h>

#include <atomic>

#include "base/bounded_wait.hpp"
#include "base/log.hpp"
#include "base/os.hpp"
#include "config/options.hpp"
#include "cuda/describe.hpp"
#include "cuda/fork_guard.hpp"
#include "cuda/hooks/install.hpp"
#include "cuda/hooks/mmap_hooks.hpp"
#include "cuda/mode.hpp"
#include "hook/object_refs.hpp"

namespace mlc::cuda {
namespace {

constinit Shared<bool> wanted;
constinit Shared<bool> attached;
constinit std::atomic<bool> installing{false};

// One thread installs at a time. This is not a lock: one that does not get its turn goes on
// without, and its lookups ask the driver until the other has finished.
bool take_turn() { return !installing.exchange(true, std::memory_order_acquire); }
void end_turn() { installing.store(false, std::memory_order_release); }

// For a fork that ran out of patience. Half an installation is safe to live with, since the mode
// has not been entered, but not to redo.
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

// Installs what the settings ask for and the process allows. Returns why that is less than usual.
Text install(const Driver& cuda, Mode& mode) {
    const Options& settings = options();
    mode.driver_is_stub = cuda.is_stub();
    if (mode.driver_is_stub) return Text::format("the driver is the toolkit's stub");
    if (!settings.events) return Text::format("UCX_MEM_EVENTS is no");
    if (settings.hooks == 0) return Text::format("UCX_MEM_CUDA_HOOK_MODE is none");
    if (!stay_loaded()) return Text::format("out of memory");

    if (const auto refusal = watch_territory(cuda)) {
        log(MLC_LOG_WARN,
            "cannot watch the driver's address space (%s); every lookup asks the driver",
            refusal->c_str());
        return *refusal;
    }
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

    if ((settings.hooks & MLC_HOOKS_RELOC) != 0 || !mode.frees_complete()) {
        if (const auto refusal = install_import_hooks(cuda)) {
            reason = *refusal;
            log(MLC_LOG_DIAG, "cannot redirect import slots (%s)", reason.c_str());
        } else {
            mode.hooks |= MLC_HOOKS_RELOC;
        }
    }
    // It is the hooked allocations that would show the territory to be incomplete.
    mode.territory_proven = mode.hooks != 0;
    return reason;
}

void attach_to(const Driver& cuda) {
    Mode mode;
    const Text reason = install(cuda, mode);
    enter_mode(mode, reason);
    attached.store(true);
    if (!mode.driver_is_stub) describe(0);  // learns whether CUDA is in use, in case we fork
    log(MLC_LOG_INFO, "attached to %s in mode %s", cuda.path(), mode.name());
}

}  // namespace

void attach() {
    const os::KeepErrno keep_errno;
    const ForkDelay fork_delay;
    options();
    wanted.store(true);
    const Driver* cuda = open_driver();
    if (cuda == nullptr) {
        note_no_driver();
        return log(MLC_LOG_INFO, "no CUDA driver: all memory is host memory");
    }

    if (!wait_for_a_while(take_turn)) return;
    if (!attached.load()) {
        attach_to(*cuda);
    } else if ((mode().hooks & MLC_HOOKS_RELOC) != 0) {
        (void)install_import_hooks(*cuda);  // a refusal leaves what there was
    }
    end_turn();
}

void attach_if_driver_arrived() {
    if (driver() != nullptr) return;
    const os::KeepErrno keep_errno;
    const ForkDelay fork_delay;
    const Driver* cuda = notice_driver();
    if (cuda == nullptr || !wanted.load() || !take_turn()) return;
    if (!attached.load()) attach_to(*cuda);
    end_turn();
}

mlc_state_t state() {
    attach_if_driver_arrived();
    const Driver* cuda = driver();
    const Mode now = mode();
    return {.struct_size = sizeof(mlc_state_t),
            .mode = now.name(),
            .reason = mode_reason(),
            .driver_path = cuda != nullptr ? cuda->path() : nullptr,
            .driver_version = cuda != nullptr ? cuda->version() : 0,
            .hooks = now.hooks_in_force()};
}

}  // namespace mlc::cuda
