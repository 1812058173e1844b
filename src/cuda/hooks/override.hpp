// Overrides stand in front of a driver entry, and of its hook if it has one. A hook only watches.
// An override sees who calls, and may change the arguments or answer in the driver's place.
//
//     Result on_free(Next<DevicePointer> next, DevicePointer base) { ...; return next(base); }
//     constexpr std::array kOverrides{kOverride<entry::cuMemFree_v2, on_free>};
//     install_overrides(driver, Stage::kReport, kOverrides);
//
// An entry's parameters are those of its row in cuda/functions.hpp: no other handler compiles.
#pragma once

#include <array>
#include <atomic>
#include <optional>
#include <span>

#include "base/shared.hpp"
#include "base/text.hpp"
#include "cuda/driver.hpp"

namespace mlc::cuda {

// A call passes through these in order, however they were installed, and then reaches the hook.
enum class Stage : std::size_t {
    kReport,    // counts what the caller asked for
    kTransfer,  // does a transport's copy itself, and uses the program's own waits
    kPool,      // follows events, and frees idle slabs for an allocation that has failed
    kEnd,
};

// The types are erased, and Next restores them.
struct OverriddenEntry {
    std::atomic<void*> original{};  // null until the entry is patched
    std::array<Shared<void*>, static_cast<std::size_t>(Stage::kEnd)> handlers;

    // In the list of those that have been installed.
    const char* name = nullptr;
    OverriddenEntry* next = nullptr;
};

// What lies behind an override: the later stages, then the hook, then the driver.
template <class... Parameters>
class Next {
  public:
    using Handler = Result(Next, Parameters...);

    Next(const OverriddenEntry& entry, std::size_t stage, const void* caller)
        : entry_(&entry), stage_(stage), caller_(caller) {}

    Result operator()(Parameters... arguments) const {
        for (std::size_t stage = stage_; stage < entry_->handlers.size(); ++stage) {
            if (auto* const handler = reinterpret_cast<Handler*>(entry_->handlers[stage].load())) {
                return handler(Next(*entry_, stage + 1, caller_), arguments...);
            }
        }
        void* const original = entry_->original.load(std::memory_order_acquire);
        return reinterpret_cast<Result (*)(Parameters...)>(original)(arguments...);
    }

    // An address in the code that called the entry.
    const void* caller() const { return caller_; }

  private:
    const OverriddenEntry* entry_;
    std::size_t stage_;
    const void* caller_;
};

template <class Self, class... Parameters>
struct Overridable {
    using Handler = typename Next<Parameters...>::Handler;
    static constinit inline OverriddenEntry state;

    // A patch jumps here, so the return address is still the caller's.
    static Result dispatch(Parameters... arguments) {
        return Next<Parameters...>(state, 0, __builtin_return_address(0))(arguments...);
    }
};

namespace entry {
#define MLC_ENTRY(name, member, ...)                             \
    struct name : Overridable<name __VA_OPT__(, ) __VA_ARGS__> { \
        static constexpr const char* kName = #name;              \
    };
MLC_DRIVER_FUNCTIONS(MLC_ENTRY)
#undef MLC_ENTRY
}  // namespace entry

struct Override {
    const char* name;
    OverriddenEntry* entry;
    void* (*dispatcher)();
    void* (*handler)();
};

template <auto kFunction>
void* erased() {
    return reinterpret_cast<void*>(kFunction);
}

template <class Entry, typename Entry::Handler* kHandler>
constexpr Override kOverride{Entry::kName, &Entry::state, erased<&Entry::dispatch>,
                             erased<kHandler>};

// Installs all of them, or none and says why. Entries that this driver lacks are left out. A stage
// has one override of an entry at most.
[[nodiscard]] MLC_PRIVATE std::optional<Text> install_overrides(
    const Driver& cuda, Stage stage, std::span<const Override> overrides);

}  // namespace mlc::cuda
