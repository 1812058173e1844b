// dl_iterate_phdr reports the loader's count of loads, but takes a lock. The loader's list cannot
// be read without that lock either, because dlclose frees its nodes. The counter itself can: it is
// a word of the loader's own data, which is never unmapped.
//
// Where that word lies is private to the C library. So we watch every word there that holds the
// count while the lock keeps it still. The counter is among them; the others drop out when they are
// seen to differ, and until then can only cause a needless locked call.
#include "hook/load_count.hpp"

#include <gnu/lib-names.h>
#include <link.h>

#include <array>
#include <bit>
#include <cstring>

#include "base/shared.hpp"
#include "hook/elf_object.hpp"

namespace mlc::hook {
namespace {

// Written under the loader's list lock. `candidates` is complete before `watched` is first set.
constinit Shared<bool> searched;
constinit std::array<const std::uint64_t*, 32> candidates{};
constinit Shared<std::uint32_t> watched;  // a bit for each candidate

std::uint64_t read(const std::uint64_t* word) { return __atomic_load_n(word, __ATOMIC_ACQUIRE); }

// None if there are too many: the counter could be among those left out.
std::uint32_t find_candidates(std::uint64_t count) {
    std::size_t found = 0;
    for_each_object([&](const Object& object, const char* /*path*/) {
        if (object.soname() == nullptr || std::strcmp(object.soname(), LD_SO) != 0) return;
        object.for_each_writable_word([&](const std::uint64_t* place, std::uint64_t value) {
            if (value == count && found++ < candidates.size()) candidates[found - 1] = place;
        });
    });
    return found <= candidates.size() ? (std::uint64_t{1} << found) - 1 : 0;
}

std::uint32_t those_that_hold(std::uint64_t count, std::uint32_t among) {
    for (std::uint32_t rest = among; rest != 0; rest &= rest - 1) {
        const int index = std::countr_zero(rest);
        if (read(candidates[index]) != count) among &= ~(std::uint32_t{1} << index);
    }
    return among;
}

void update_watched(std::uint64_t count) {
    const std::uint32_t now =
        searched.load() ? those_that_hold(count, watched.load()) : find_candidates(count);
    searched.store(true);
    if (now != watched.load()) watched.store(now);
}

}  // namespace

std::uint64_t load_count() {
    std::uint64_t count = 0;
    dl_iterate_phdr(
        [](dl_phdr_info* info, std::size_t, void* result) {
            *static_cast<std::uint64_t*>(result) = info->dlpi_adds;
            update_watched(info->dlpi_adds);
            return 1;
        },
        &count);
    return count;
}

bool load_count_is(std::uint64_t count) {
    const std::uint32_t now = watched.load();
    for (std::uint32_t rest = now; rest != 0; rest &= rest - 1) {
        if (read(candidates[std::countr_zero(rest)]) != count) return false;
    }
    return now != 0;
}

}  // namespace mlc::hook
