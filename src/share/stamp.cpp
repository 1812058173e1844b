#include "share/stamp.hpp"

#include <sys/auxv.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>

#include "base/digest.hpp"
#include "base/os.hpp"

namespace mlc::share {
namespace {

Stamp to_stamp(std::uint64_t word) { return std::max<Stamp>(word & ~Stamp{1}, 2); }

}  // namespace

Stamp random_stamp() {
    const os::KeepErrno keep_errno;
    std::uint64_t word = 0;
    if (syscall(SYS_getrandom, &word, sizeof word, GRND_NONBLOCK) == sizeof word) {
        return to_stamp(word);
    }
    // A sandbox may forbid that call. The kernel also gives each program 16 random bytes.
    static constinit std::atomic<std::uint64_t> count{0};
    const auto* const seed = static_cast<const std::byte*>(pointer_to(getauxval(AT_RANDOM)));
    return stamp_of({seed, 16}, mix_bits(++count) + getpid());
}

Stamp stamp_of(std::span<const std::byte> bytes, Stamp so_far) {
    return to_stamp(digest(bytes, so_far));
}

}  // namespace mlc::share
