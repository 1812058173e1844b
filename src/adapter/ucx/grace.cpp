// From 1.21, libucs's constructor patches eight functions of libc, and waits 50 ms in each for
// other threads to leave it. A process with one thread has nobody to wait for.
#include <dlfcn.h>
#include <link.h>
#include <sys/stat.h>

#include <array>
#include <cmath>
#include <cstdlib>
#include <cstring>

#include "adapter/core_access.hpp"
#include "adapter/symbols.hpp"
#include "adapter/ucx/copy.hpp"

namespace mlc::adapter::ucx {
namespace {

// ucm_global_config_t, with room to grow.
struct Options {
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

std::size_t size_of_symbol(const void* address) {
    Dl_info object{};
    void* symbol = nullptr;
    if (dladdr1(address, &object, &symbol, RTLD_DL_SYMENT) == 0 || symbol == nullptr) return 0;
    return static_cast<const ElfW(Sym)*>(symbol)->st_size;
}

// Finding UCX's default where we expect it shows that the layout is the one we know, and that the
// user has chosen no other time.
void set_without_grace(const Copy& copy, const void* wanted) {
    const void* in_effect = find_symbol(copy.ucs, "ucm_global_opts");
    if (in_effect == wanted) return;  // there would be nothing to restore from
    const std::size_t size = size_of_symbol(in_effect);
    Options options{};
    if (size < offsetof(Options, after) || size > sizeof options) return;
    std::memcpy(&options, wanted, size);
    if (!(std::abs(options.grace_seconds - kDefaultGrace) < 1e-9) ||
        std::getenv("UCX_MEM_BISTRO_GRACE_DURATION") != nullptr || !is_only_thread() ||
        !is_enabled("MEMLOCUS_UCX")) {
        return;
    }
    options.grace_seconds = 0;
    copy.set_options(&options);
    mlc_log(MLC_LOG_DEBUG, "ucx: patched libc without waiting, since there is no other thread");
}

}  // namespace

// It stores the options, and the first call also patches libc. The second restores the wait, for
// what UCX may patch when there are threads.
extern "C" MLC_API void ucm_set_global_opts(const void* options) {
    static constinit Original without_libucs{"ucm_set_global_opts", "libucm.so.0"};
    const void* caller = __builtin_return_address(0);
    const Copy* copy = copy_of(caller);
    auto* set = copy != nullptr ? copy->set_options : without_libucs.get<SetOptions>(caller);
    if (set == nullptr) return;
    if (copy != nullptr) set_without_grace(*copy, options);
    set(options);
}

}  // namespace mlc::adapter::ucx
