// Overrides stand in front of a driver entry, and of its hook if it has one. A hook only watches.
// An override sees who calls, and may change the arguments or answer in the driver's place.
//
//     Result on_free(Next<DevicePointer> next, DevicePointer base) { ...; return next(base); }
//     constexpr std::array kOverrides{kOverride<"cuMemFree_v2", on_free>};
//
// Several may stand in front of one entry, if they spell its parameters alike. The last installed
// runs first.
#pragma once

#include <atomic>
#include <optional>
#include <span>

#include "base/literal.hpp"
#include "base/shared.hpp"
#include "base/text.hpp"
#include "cuda/driver.hpp"

namespace mlc::cuda {

// One override in an entry's chain. The types are erased, and Next restores them.
struct OverrideLink {
    void* handler = nullptr;
    const OverrideLink* below = nullptr;
};

struct OverriddenEntry {
    std::atomic<void*> original{};  // null until the entry is patched
    Shared<const OverrideLink*> top;
};

// What lies behind an override: the earlier overrides, then the hook, then the driver.
template <class... Parameters>
class Next {
  public:
    Next(const OverriddenEntry& entry, const OverrideLink* link, const void* caller)
        : entry_(&entry), link_(link), caller_(caller) {}

    Result operator()(Parameters... arguments) const {
        if (link_ == nullptr) {
            void* const original = entry_->original.load(std::memory_order_acquire);
            return reinterpret_cast<Result (*)(Parameters...)>(original)(arguments...);
        }
        return reinterpret_cast<Result (*)(Next, Parameters...)>(link_->handler)(
            Next(*entry_, link_->below, caller_), arguments...);
    }

    // An address in the code that called the entry.
    const void* caller() const { return caller_; }

  private:
    const OverriddenEntry* entry_;
    const OverrideLink* link_;
    const void* caller_;
};

struct Override {
    const char* name;
    OverriddenEntry* entry;
    OverrideLink* link;
    void* (*dispatcher)();
    void* (*handler)();
};

// Installs all of them, or none and says why. Entries that this driver lacks are left out. Each
// override is installed once at most.
[[nodiscard]] std::optional<Text> install_overrides(const Driver& cuda,
                                                    std::span<const Override> overrides);

template <Literal kName, class... Parameters>
struct Dispatcher {
    static constinit inline OverriddenEntry entry;

    // A patch jumps here, so the return address is still the caller's.
    static Result dispatch(Parameters... arguments) {
        return Next<Parameters...>(entry, entry.top.load(),
                                   __builtin_return_address(0))(arguments...);
    }
    static void* address() { return reinterpret_cast<void*>(&dispatch); }
};

template <Literal kName, auto kHandler>
struct GeneratedOverride;

template <Literal kName, class... Parameters,
          Result (*kHandler)(Next<Parameters...>, Parameters...)>
struct GeneratedOverride<kName, kHandler> {
    using Entry = Dispatcher<kName, Parameters...>;
    static constinit inline OverrideLink link;
    static void* handler() { return reinterpret_cast<void*>(kHandler); }
    static constexpr Override kRow{kName.text, &Entry::entry, &link, Entry::address, handler};
};

template <Literal kName, auto kHandler>
constexpr Override kOverride = GeneratedOverride<kName, kHandler>::kRow;

}  // namespace mlc::cuda
