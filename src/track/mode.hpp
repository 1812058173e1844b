// How far the cache may be believed, and why no further.
#pragma once

#include "base/range.hpp"
#include "base/shared.hpp"
#include "base/state_lock.hpp"
#include "base/text.hpp"
#include "memlocus.h"

namespace mlc::track {

struct alignas(8) Mode {
    std::uint8_t hooks = 0;         // mlc_hooks_t bits: what is installed
    bool territory_proven = false;  // all GPU memory lies in the territory
    bool cache_enabled = false;
    bool polls_loader = false;  // nothing tells of a second driver, so each lookup must look
    bool bypassed = false;      // for the moment; see bypass_records

    // Every allocation's end is seen, so a live record is right.
    bool frees_complete() const { return (hooks & MLC_HOOKS_BISTRO) != 0; }
    bool trusts_territory() const { return cache_enabled && territory_proven; }
    bool trusts_records() const { return trusts_territory() && frees_complete(); }

    // Hooks that outlive the territory still raise events, but no longer make a mode.
    unsigned hooks_in_force() const { return territory_proven ? hooks : 0; }
    const char* name() const {
        constexpr const char* kNames[] = {"none", "bistro", "reloc", "bistro,reloc"};
        return kNames[hooks_in_force()];
    }
};

extern constinit Isolated<Mode> current_mode;
inline Mode mode() { return current_mode.load(); }

const char* mode_reason();

// Once.
void enter_mode(Mode mode, const Text& reason) MLC_EXCLUDES(state_lock);

// Before that. The reason must last for ever.
void note_no_driver(const char* reason) MLC_EXCLUDES(state_lock);
// While this is on, lookups take all memory for host memory without looking for a driver.
void assume_no_driver(bool on) MLC_EXCLUDES(state_lock);

// From now on the driver is asked about every address. The hooks stay and keep raising events, the
// first of which says that the territory has become everything. Warns, once.
void give_up_territory(const Text& reason) MLC_EXCLUDES(state_lock);
bool territory_is_everything() MLC_REQUIRES(state_lock);

// While this is on, no record is believed. It spans the end of a context, which may free any
// allocation.
void bypass_records(bool on) MLC_REQUIRES(state_lock);

}  // namespace mlc::track
