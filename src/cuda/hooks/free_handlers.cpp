// The meanings of the calls that take addresses back.
#include <algorithm>
#include <span>

#include "cuda/driver.hpp"
#include "track/free.hpp"
#include "cuda/hooks/handlers.hpp"
#include "cuda/hooks/mmap_hooks.hpp"
#include "track/alloc.hpp"
#include "track/mode.hpp"
#include "track/lazy_records.hpp"
#include "track/in_flight.hpp"

namespace mlc::cuda::meaning {
namespace {

using cache::Record;
using Outcome = Ending::Outcome;

// `named` is what the call itself says that it frees, for memory that has no tombstone.
Result forward_in_turn(const Ending& ending, Range named, Forward forward) {
    Result result = kSuccess;
    const Lock lock(state_lock);
    take_turn(Errand::kFree, ending.span().empty() ? named : ending.span(),
              [&] { result = forward(); });
    return result;
}

Result conclude(Ending& ending, Result result, Outcome on_success = Outcome::kFreed) {
    ending.finish(result == kSuccess ? on_success : Outcome::kFailed);
    catch_up();
    return result;
}

Result free_one(Forward forward, Address base, Outcome on_success) {
    if (base == 0) return forward();
    Result result = kSuccess;
    if (const Size length = free_sketched(base, [&] { result = forward(); })) {
        if (result != kSuccess) began({Range::at(base, length), MLC_ORIGIN_POOL});
        return result;
    }
    Ending ending;
    ending.condemn(base);
    return conclude(ending, forward_in_turn(ending, Range::at(base, 1), forward), on_success);
}

// Those `certain` to go are announced first. Those that `may` go are not believed during the call,
// and are held to the driver after it. It takes no turn: that would be one at every address.
Result tear_down(Forward forward, Selector certain, Selector may) {
    const Doubt doubt;
    Ending ending;
    ending.condemn_all(certain);
    const Result result = conclude(ending, forward());
    sweep(may);
    return result;
}

constexpr auto kNone = [](const Record& /*record*/) { return false; };
constexpr auto kAll = [](const Record& /*record*/) { return true; };

// Memory that can belong to a module, a library or a graphics resource.
constexpr auto kMayBeOwned = [](const Record& record) {
    return record.origin() == MLC_ORIGIN_VARIABLE || record.origin() == MLC_ORIGIN_EXTERNAL ||
           record.origin() == MLC_ORIGIN_UNKNOWN;
};

bool primary_is_active(Device device) {
    unsigned flags = 0;
    int active = 0;
    return driver()->primary_state(device, &flags, &active) == kSuccess && active != 0;
}

// Null if it is not active: retaining it would then create it.
Context primary_context(Device device) {
    Context context = nullptr;
    if (!primary_is_active(device) || driver()->retain_primary(&context, device) != kSuccess) {
        return nullptr;
    }
    driver()->release_primary(device);
    return context;
}

}  // namespace

Result release(Forward forward, Address base) { return free_one(forward, base, Outcome::kFreed); }

Result release_async(Forward forward, Address base, Stream /*stream*/) {
    return free_one(forward, base, Outcome::kQueued);
}

Result unmap(Forward forward, Address base, Size size) {
    Ending ending;
    ending.condemn_mappings(Range::at(base, size));
    return conclude(ending, forward_in_turn(ending, Range::at(base, size), forward));
}

Result destroy_owner(Forward forward, Handle owner) {
    return destroy_owners(forward, 1, &owner, nullptr);
}

Result destroy_owners(Forward forward, unsigned count, const Handle* handles, Stream /*stream*/) {
    const std::span owners(handles, handles != nullptr ? count : 0);
    return tear_down(
        forward,
        [&](const Record& record) MLC_REQUIRES(state_lock) {
            return record.owner != nullptr && std::ranges::count(owners, record.owner) != 0;
        },
        kMayBeOwned);
}

// A pool's outstanding allocations outlive it. The driver does not promise that of imported ones.
Result destroy_pool(Forward forward, Handle /*pool*/) {
    return tear_down(forward, kNone, [](const Record& record) {
        return record.origin() == MLC_ORIGIN_POOL || record.origin() == MLC_ORIGIN_POOL_IMPORT;
    });
}

Result destroy_context(Forward forward, Context context) {
    return tear_down(
        forward,
        [&](const Record& record) {
            return context != nullptr && record.allocation().context == context;
        },
        kAll);
}

Result let_go_of_context(Forward forward, Handle /*context*/) {
    return tear_down(forward, kNone, kAll);
}

// UCX retains and releases the primary context around single operations, so the usual case must not
// cost a query per record. Being active afterwards is no proof that it lived: another thread may
// have made it anew. But no context dies without unmapping something.
Result release_primary_context(Forward forward, Device device) {
    const Doubt doubt;
    const std::uint64_t unmaps_before = unmap_count();
    const Result result = forward();
    if (!primary_is_active(device) || unmap_count() != unmaps_before) sweep(kAll);
    return result;
}

Result reset_primary_context(Forward forward, Device device) {
    return destroy_context(forward, primary_context(device));
}

Result reset_current_device(Forward forward) {
    Context current = nullptr;
    Device device = 0;
    const bool known = driver()->current_context(&current) == kSuccess && current != nullptr &&
                       driver()->current_device(&device) == kSuccess;
    return destroy_context(forward, known ? primary_context(device) : nullptr);
}

Result legacy::release(Forward forward, unsigned base) { return meaning::release(forward, base); }

Result legacy::unmap_gl_buffer(Forward forward, unsigned /*buffer*/) {
    return tear_down(forward, kNone, kMayBeOwned);
}

Result legacy::unmap_gl_buffer_async(Forward forward, unsigned buffer, Stream /*stream*/) {
    return unmap_gl_buffer(forward, buffer);
}

}  // namespace mlc::cuda::meaning
