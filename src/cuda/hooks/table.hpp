// A hook table: one row for each function, from which its hooks are generated.
#pragma once

#include <atomic>
#include <span>

#include "base/literal.hpp"
#include "base/log.hpp"
#include "cuda/hooks/call_log.hpp"
#include "cuda/hooks/handlers.hpp"
#include "track/mode.hpp"

namespace mlc::cuda {

// The two ways into a hook. Each has an original of its own: an import slot may lead to another
// tool, which goes on to the patched entry.
enum class Via { kEntry, kImport };

// No hook acts before all of them are in: it could record an allocation whose free goes unseen. And
// where the entries are patched, they see more exactly whatever a call through a slot does.
inline bool acts(Via via) {
    const track::Mode mode = track::mode();
    return via == Via::kEntry ? mode.frees_complete() : mode.hooks == MLC_HOOKS_RELOC;
}

struct Hook {
    void* (*address)();
    std::atomic<void*>* original;
};

struct Row {
    const char* name;
    Hook at_entry;
    Hook at_import;
};

std::span<const Row> driver_table();
std::span<const Row> runtime_table();
constexpr std::size_t kMostRows = 96;

// The name is a template argument so that rows with one handler still get an original each.
template <Literal kName, Via kVia, auto kHandler>
struct Generated;

template <Literal kName, Via kVia, class... Parameters,
          Result (*kHandler)(handler::Forward, Parameters...)>
struct Generated<kName, kVia, kHandler> {
    static constinit inline std::atomic<void*> original{};

    static Result hook(Parameters... arguments) {
        const auto forward = [&] {
            return reinterpret_cast<Result (*)(Parameters...)>(
                original.load(std::memory_order_acquire))(arguments...);
        };
        if (!acts(kVia)) return forward();
        if (!is_logged(MLC_LOG_DEBUG)) [[likely]] {
            return kHandler(forward, arguments...);
        }
        log_call(kName.text, {to_logged(arguments)...});
        const Result result = kHandler(forward, arguments...);
        log_return(kName.text, result);
        return result;
    }

    static void* address() { return reinterpret_cast<void*>(&hook); }
    static constexpr Hook kHook{&address, &original};
};

template <Literal kName, auto kHandler>
constexpr Row kRow{kName.text, Generated<kName, Via::kEntry, kHandler>::kHook,
                   Generated<kName, Via::kImport, kHandler>::kHook};

}  // namespace mlc::cuda
