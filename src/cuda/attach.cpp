#include "cuda/attach.hpp"

#include <pthread.h>

#include <atomic>

#include "base/log.hpp"
#include "base/options.hpp"
#include "base/os.hpp"
#include "cuda/describe.hpp"
#include "cuda/install.hpp"
#include "cuda/mode.hpp"
#include "cuda/territory_hooks.hpp"
#include "event/subscriptions.hpp"

namespace mlc::cuda {
namespace {

constinit Shared<bool> wanted;
constinit Shared<bool> attached;
constinit std::atomic<bool> installing{false};

// Installing needs the loader's lock, and a library's constructor may call mlc_init with that lock
// held. So this is not a lock: a thread waits its turn only for a while. If it then goes on
// without, its lookups ask the driver until the other has finished.
class Turn {
  public:
    explicit Turn(long patience_microseconds) {
        for (long waited = 0; !(ours_ = !installing.exchange(true, std::memory_order_acquire)) &&
                              waited < patience_microseconds;
             waited += os::kPauseMicroseconds) {
            os::pause();
        }
    }
    ~Turn() {
        if (ours_) installing.store(false, std::memory_order_release);
    }
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;

    explicit operator bool() const { return ours_; }

  private:
    bool ours_ = false;
};

constexpr long kPatienceMicroseconds = 2'000'000;

void after_fork_in_child() MLC_UNANALYSED {
    event::forget_other_threads();
    forswear_driver_if_used();
    // Half an installation is safe to live with, since the mode has not been entered, but not to
    // redo.
    if (installing.exchange(false)) attached.store(true);
    state_lock.unlock();
}

[[gnu::constructor(101)]] void guard_against_fork() {
    pthread_atfork([]() MLC_UNANALYSED { state_lock.lock(); },
                   []() MLC_UNANALYSED { state_lock.unlock(); }, after_fork_in_child);
}

// Installs what the settings ask for and the process allows. Returns why that is less than usual.
Text install(const Driver& cuda, Mode& mode) {
    const Options& settings = options();
    mode.driver_is_stub = cuda.is_stub();
    if (mode.driver_is_stub) return Text::format("the driver is the toolkit's stub");
    if (!settings.events) return Text::format("UCX_MEM_EVENTS is no");
    if (settings.hooks == 0) return Text::format("UCX_MEM_CUDA_HOOK_MODE is none");

    if (const auto refusal = watch_territory(cuda)) {
        log(MLC_LOG_WARN,
            "cannot watch the driver's address space (%s); every lookup asks the driver",
            refusal->c_str());
        return *refusal;
    }
    mode.territory_proven = true;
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
    options();
    wanted.store(true);
    const Driver* cuda = open_driver();
    if (cuda == nullptr) {
        note_no_driver();
        return log(MLC_LOG_INFO, "no CUDA driver: all memory is host memory");
    }

    const Turn turn(kPatienceMicroseconds);
    if (!turn) return;
    if (!attached.load()) {
        attach_to(*cuda);
    } else if ((mode().hooks & MLC_HOOKS_RELOC) != 0) {
        (void)install_import_hooks(*cuda);  // a refusal leaves what there was
    }
}

void attach_if_driver_arrived() {
    if (attached.load()) return;
    const bool was_missing = driver() == nullptr;
    const Driver* cuda = notice_driver();
    if (cuda == nullptr || !was_missing || !wanted.load()) return;
    const os::KeepErrno keep_errno;
    const Turn turn(0);
    if (turn && !attached.load()) attach_to(*cuda);
}

}  // namespace mlc::cuda
