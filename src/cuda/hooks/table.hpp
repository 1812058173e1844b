// A hook table: one row for each function, from which its hooks are generated.
#pragma once

#include <algorithm>
#include <atomic>
#include <span>

#include "cuda/hooks/handlers.hpp"
#include "track/mode.hpp"

namespace mlc::cuda {

// The two ways into a hook. Each has a twin of its own: an import slot may lead to another tool,
// which goes on to the patched entry.
enum class Via { kEntry, kImport };

// No hook acts before all of them are in: it could record an allocation whose free goes unseen. And
// where the entries are patched, they see more exactly whatever a call through a slot does.
inline bool acts(Via via) {
    return via == Via::kEntry ? mode().frees_complete() : mode().hooks == MLC_HOOKS_RELOC;
}

struct Hook {
    void* (*address)();
    std::atomic<void*>* twin;
};

struct Row {
    const char* name;
    Hook at_entry;
    Hook at_import;
};

std::span<const Row> driver_table();
std::span<const Row> runtime_table();
constexpr std::size_t kMostRows = 64;

template <std::size_t kLength>
struct Name {
    consteval Name(const char (&name)[kLength]) {  // NOLINT(google-explicit-constructor)
        std::copy_n(name, kLength, text);
    }
    char text[kLength]{};
};

// The name is a template argument so that rows with one meaning still get a twin each.
template <Name kName, Via kVia, auto kMeaning>
struct Generated;

template <Name kName, Via kVia, class... Parameters,
          Result (*kMeaning)(meaning::Forward, Parameters...)>
struct Generated<kName, kVia, kMeaning> {
    static constinit inline std::atomic<void*> twin{};

    static Result hook(Parameters... arguments) {
        const auto forward = [&] {
            return reinterpret_cast<Result (*)(Parameters...)>(
                twin.load(std::memory_order_acquire))(arguments...);
        };
        return acts(kVia) ? kMeaning(forward, arguments...) : forward();
    }

    static void* address() { return reinterpret_cast<void*>(&hook); }
    static constexpr Hook kHook{&address, &twin};
};

template <Name kName, auto kMeaning>
constexpr Row kRow{kName.text, Generated<kName, Via::kEntry, kMeaning>::kHook,
                   Generated<kName, Via::kImport, kMeaning>::kHook};

}  // namespace mlc::cuda
