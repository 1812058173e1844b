// A claim is a read lock on one byte of the driver's library, far past its end. That file is the
// one thing that all users of a card share, even across containers. The lock hinders nobody, and
// ends with its process.
#include "transfer/turns.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <limits>

#include "base/clock.hpp"
#include "base/log.hpp"
#include "base/mutex.hpp"
#include "base/os.hpp"

#include "cuda/driver.hpp"

namespace mlc::transfer {
namespace {

constexpr std::int64_t kNever = std::numeric_limits<std::int64_t>::max();

constinit std::atomic<bool> answer{false};
constinit std::atomic<std::int64_t> next_look{kNever};

constinit Mutex lock;
constinit int file MLC_GUARDED_BY(lock) = -1;
constinit std::array<off_t, 32> claims MLC_GUARDED_BY(lock){};
constinit std::int64_t last_claim MLC_GUARDED_BY(lock) = 0;
constinit bool is_assumed MLC_GUARDED_BY(lock) = false;

// For F_OFD_GETLK, it returns the type of another process's lock.
short use_lock(int command, short type, off_t byte) MLC_REQUIRES(lock) {
    flock range{.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
    return fcntl(file, command, &range) == 0 ? range.l_type : short{F_UNLCK};
}

// The other ranks make their claims at about the same time, so it looks often at first.
[[gnu::noinline]] void look(std::int64_t now) {
    constexpr std::int64_t kLongestPause = 100'000'000;
    const os::KeepErrno keep_errno;
    const Lock held(lock);
    if (is_assumed) return;
    next_look = now + std::min((now - last_claim) / 16, kLongestPause);
    const bool is_shared = std::ranges::any_of(claims, [](off_t byte) MLC_REQUIRES(lock) {
        return byte != 0 && use_lock(F_OFD_GETLK, F_WRLCK, byte) != F_UNLCK;
    });
    if (answer.exchange(is_shared) != is_shared) {
        MLC_DEBUG_LOG("transfer: this process %s turns on its GPU",
                      is_shared ? "takes" : "no longer takes");
    }
}

}  // namespace

void claim_card(std::uint64_t name, bool has_mps) {
    const os::KeepErrno keep_errno;
    const auto byte = static_cast<off_t>(name >> 2 | std::uint64_t{1} << 61);
    const Lock held(lock);
    if (file < 0) file = open(cuda::driver()->path(), O_RDONLY | O_CLOEXEC);
    use_lock(F_OFD_SETLK, F_RDLCK, byte);
    auto* const place =
        std::ranges::find_if(claims, [&](off_t it) { return it == byte || it == 0; });
    if (has_mps || is_assumed || place == claims.end()) return;
    *place = byte;
    next_look = last_claim = nanoseconds_now();
}

bool takes_turns() {
    if (const std::int64_t due = next_look.load(std::memory_order_relaxed); due != kNever) {
        if (const std::int64_t now = nanoseconds_now(); now >= due) look(now);
    }
    return answer.load(std::memory_order_relaxed);
}

void assume_turns(bool takes_turns) {
    const Lock held(lock);
    is_assumed = true;
    next_look = kNever;
    answer = takes_turns;
}

}  // namespace mlc::transfer
