// From 1.21, libucs's constructor patches eight functions of libc, and waits 50 ms in each for
// other threads to leave it. A process with one thread has nobody to wait for.
#include <sys/stat.h>

#include <array>
#include <cmath>
#include <cstdlib>
#include <cstring>

#include "adapter/ucx/instance.hpp"
#include "base/log.hpp"
#include "config/options.hpp"
#include "hook/interpose/symbols.hpp"

namespace mlc::adapter::ucx {
namespace {

// ucm_global_config_t, with room to grow.
struct UcmOptions {
    std::array<char, 64> before;
    double grace_seconds;
    std::array<char, 184> after;
};

constexpr double kDefaultGrace = 0.05;

// The directory has two links of its own, and one for each thread.
bool is_only_thread() {
    struct stat tasks {};
    return stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink == 3;
}

// Finding UCX's default where we expect it shows that the layout is the one we know, and that the
// user has chosen no other time.
void set_without_grace(const Instance& ucx, const void* wanted) {
    const void* in_effect = hook::find_symbol(ucx.ucs, "ucm_global_opts");
    if (in_effect == wanted) return;  // there would be nothing to restore from
    const std::size_t size = hook::size_of_symbol(in_effect);
    UcmOptions changed{};
    if (size < offsetof(UcmOptions, after) || size > sizeof changed) return;
    std::memcpy(&changed, wanted, size);
    if (!(std::abs(changed.grace_seconds - kDefaultGrace) < 1e-9) ||
        std::getenv("UCX_MEM_BISTRO_GRACE_DURATION") != nullptr || !is_only_thread() ||
        !options().ucx_adapter) {
        return;
    }
    changed.grace_seconds = 0;
    ucx.set_options(&changed);
    log(MLC_LOG_DEBUG, "ucx: patched libc without waiting, since there is no other thread");
}

}  // namespace

// It stores the options, and the first call also patches libc. The second restores the wait, for
// what UCX may patch when there are threads.
extern "C" MLC_API void ucm_set_global_opts(const void* options) {
    static constinit hook::Original without_libucs{"ucm_set_global_opts", "libucm.so.0"};
    const void* caller = __builtin_return_address(0);
    const Instance* ucx = instance_of(caller);
    auto* set = ucx != nullptr ? ucx->set_options : without_libucs.get<SetOptions>(caller);
    if (set == nullptr) return;
    if (ucx != nullptr) set_without_grace(*ucx, options);
    set(options);
}

}  // namespace mlc::adapter::ucx
