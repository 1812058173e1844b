#include "cache/arena.hpp"

#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>

#include "base/os.hpp"

namespace mlc::arena {
namespace {

constexpr std::size_t kLargestReservation = std::size_t{1} << 30;
constexpr std::size_t kShareOfAddressLimit = 32;  // under `ulimit -v`, leave the program its room
constexpr std::size_t kGrowth = std::size_t{128} << 10;

constinit std::size_t reserved MLC_GUARDED_BY(state_lock) = 0;
constinit std::size_t writable MLC_GUARDED_BY(state_lock) = 0;
constinit std::size_t taken MLC_GUARDED_BY(state_lock) = kZeros;

}  // namespace

constinit Isolated<std::byte*> start;

bool open() {
    if (reserved != 0) return true;
    rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_AS, &limit);
    const std::size_t length =
        align_down(std::min(kLargestReservation, limit.rlim_cur / kShareOfAddressLimit), kGrowth);
    // Readable rather than PROT_NONE, which in the maps file is how device memory looks. Neither
    // counts against the commit limit.
    void* memory = os::map(0, length / 2 + length, PROT_READ, MAP_NORESERVE);
    if (memory == nullptr) return false;
    start.store(static_cast<std::byte*>(memory) + length / 2);
    reserved = length;
    return true;
}

Offset take(std::size_t bytes) {
    const os::KeepErrno keep_errno;
    if (!open()) return 0;
    const std::size_t end = taken + align_up(bytes, kCacheLine);
    if (end > reserved) return 0;
    if (end > writable) {
        const Address base = address_of(start.load());
        const std::size_t grown = align_up(end, kGrowth);
        if (!os::protect({base - grown / 2, base + grown}, PROT_READ | PROT_WRITE)) return 0;
        writable = grown;
    }
    const auto offset = static_cast<Offset>(taken);
    taken = end;
    return offset;
}

std::size_t capacity() { return reserved; }
std::size_t bytes_taken() { return taken; }

}  // namespace mlc::arena
