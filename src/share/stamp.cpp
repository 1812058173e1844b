#include "share/stamp.hpp"

#include <sys/auxv.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include "base/os.hpp"

namespace mlc::share {
namespace {

// The finaliser of SplitMix64: every bit of the input affects every bit of the output.
std::uint64_t mix(std::uint64_t word) {
    word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
    word = (word ^ word >> 27) * 0x94d049bb133111eb;
    return word ^ word >> 31;
}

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
    return stamp_of({seed, 16}, mix(++count) + getpid());
}

Stamp stamp_of(std::span<const std::byte> bytes, Stamp so_far) {
    std::uint64_t hash = mix(so_far + bytes.size());
    for (std::size_t done = 0; done < bytes.size(); done += sizeof hash) {
        std::uint64_t word = 0;
        std::memcpy(&word, &bytes[done], std::min(sizeof word, bytes.size() - done));
        hash = mix(hash ^ word) + 1;
    }
    return to_stamp(hash);
}

}  // namespace mlc::share
