// The C library's sigaction is patched; `signal` and the rest arrive there too. The kernel gets
// each action of the program's with our handler in it, and the program gets back the one that it
// gave.
#include "report/signals.hpp"

#include <unistd.h>

#include <array>
#include <atomic>

#include "base/os.hpp"
#include "config/options.hpp"
#include "cuda/fork_guard.hpp"
#include "hook/elf_object.hpp"
#include "hook/entry_patch.hpp"

namespace mlc::report {
namespace {

using Action = struct sigaction;
using Handler = void(int, siginfo_t*, void*);  // as the kernel calls any handler

constexpr int kOneShot = static_cast<int>(SA_RESETHAND);

// What the program has asked for. The kernel keeps its mask.
struct Wish {
    std::atomic<bool> is_watched{false};
    std::atomic<Handler*> handler{nullptr};  // null is SIG_DFL
    std::atomic<int> flags{0};
};

constinit std::array<Wish, NSIG> wishes{};
constinit SignalWatcher* the_watcher = nullptr;
constinit pid_t watched_pid = 0;
constinit std::atomic<void*> original{nullptr};

int tell_kernel(int signal, const Action* action, Action* old) {
    return reinterpret_cast<decltype(&sigaction)>(original.load())(signal, action, old);
}

void handle(int signal, siginfo_t* info, void* context) {
    Wish& wish = wishes[signal];
    Handler* const handler =
        (wish.flags & kOneShot) != 0 ? wish.handler.exchange(nullptr) : wish.handler.load();
    if (const os::KeepErrno keep_errno;
        getpid() == watched_pid && !the_watcher(signal, *info, context, handler == nullptr))
        return;
    if (handler != nullptr) return handler(signal, info, context);
    static constexpr Action kDefault{};
    tell_kernel(signal, &kDefault, nullptr);
    if (info->si_code > 0 && signal != SIGTERM) return;  // a fault repeats by itself
    // Now, since the return from a call such as sigsuspend would block it again.
    sigset_t only{};
    sigaddset(&only, signal);
    pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
    raise(signal);
}

int change_action(int signal, const Action* action, Action* old) {
    if (signal <= 0 || signal >= NSIG || !wishes[signal].is_watched)
        return tell_kernel(signal, action, old);
    Wish& wish = wishes[signal];
    Handler* const old_handler = wish.handler;
    const int old_flags = wish.flags;

    // The child of a vfork shares these variables, and must leave them alone.
    Action ours{};
    if (action != nullptr && action->sa_handler != SIG_IGN && getpid() == watched_pid) {
        wish.flags = action->sa_flags;
        wish.handler = action->sa_sigaction;
        ours = *action;
        ours.sa_sigaction = handle;
        ours.sa_flags = (action->sa_flags & ~kOneShot) | SA_SIGINFO |
                        (action->sa_handler == SIG_DFL ? SA_RESTART : 0);
        action = &ours;
    }
    const int result = tell_kernel(signal, action, old);
    if (result == 0 && old != nullptr && old->sa_sigaction == handle) {
        old->sa_sigaction = old_handler;
        old->sa_flags = old_flags;
    }
    return result;
}

// By its other name: UCX and the sanitizers define a `sigaction` of their own.
Range sigaction_of_libc() {
    Range code;
    hook::for_each_object([&](const hook::Object& object, const char* /*path*/) {
        if (code.empty()) code = object.symbol_of("__sigaction");
    });
    return code;
}

}  // namespace

std::optional<Text> watch_signals(std::span<const int> signals, SignalWatcher* watcher) {
    const Range code = sigaction_of_libc();
    if (code.empty()) return Text::format("the C library has no __sigaction");
    const hook::EntryPatch patch{"sigaction", pointer_to(code.begin),
                                 reinterpret_cast<void*>(change_action), &original, code.length()};
    const cuda::ForkDelay fork_delay;
    if (auto why_not = hook::patch_entries(
            {&patch, 1}, options().far_jump ? hook::Jump::kFar : hook::Jump::kNearest))
        return why_not;
    the_watcher = watcher;
    watched_pid = getpid();
    for (const int signal : signals) {
        wishes[signal].is_watched = true;
        if (Action found{}; change_action(signal, nullptr, &found) == 0)
            change_action(signal, &found, nullptr);
    }
    return std::nullopt;
}

}  // namespace mlc::report
