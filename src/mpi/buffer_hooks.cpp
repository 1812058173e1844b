// A hook for each entry of the table. All that a call on host memory pays is here.
#include <utility>

#include "mpi/buffer.hpp"
#include "mpi/hooks.hpp"
#include "mpi/requests.hpp"
#include "mpi/self_sends.hpp"
#include "mpi/serve.hpp"

namespace mlc::mpi {
namespace {

constinit std::array<std::atomic<void*>, kEntries.size()> originals{};

template <std::size_t kEntry, std::size_t kBuffer, class Words>
[[gnu::always_inline]] inline bool is_host(const Words& words) {
    constexpr BufferSlots kSlots = kEntries[kEntry].signature.buffers[kBuffer];
    if constexpr (!kSlots.address) {
        return true;
    } else {
        const Word address = words[kSlots.address.index];
        if constexpr (static_cast<bool>(kSlots.type)) {
            if (may_be_displaced(abi.handle(words[kSlots.type.index]))) return false;
        }
        return (!kSlots.types || address != 0) && is_host_address(address);
    }
}

template <std::size_t kEntry, std::size_t... kArguments>
int hook(decltype(kArguments, Word{})... arguments) {
    constexpr const Signature& kSignature = kEntries[kEntry].signature;
    const std::array words{arguments...};
    void* const original = originals[kEntry].load(std::memory_order_relaxed);
    if (!is_host<kEntry, 0>(words) || !is_host<kEntry, 1>(words) || !is_host<kEntry, 2>(words))
        [[unlikely]] {
        return serve({kEntries[kEntry], original, {arguments...}});
    }
    if constexpr (static_cast<bool>(kSignature.send_tag)) {
        note_unfollowed({words[kSignature.communicator.index], words[kSignature.destination.index],
                         words[kSignature.send_tag.index]});
    }
    if constexpr (static_cast<bool>(kSignature.receive_tag)) {
        note_unfollowed({words[kSignature.communicator.index], words[kSignature.source.index],
                         words[kSignature.receive_tag.index]});
    }
    const int result = reinterpret_cast<int (*)(decltype(arguments)...)>(original)(arguments...);
    if constexpr (kEntries[kEntry].form == kBlocking) reap_freed_receives();
    return result;
}

template <std::size_t kEntry, std::size_t... kArguments>
void list(const HookList& hooks, std::index_sequence<kArguments...> /*arguments*/) {
    hooks.add(kEntries[kEntry].name.data(), hook<kEntry, kArguments...>, originals[kEntry]);
}

}  // namespace

void list_buffer_hooks(const HookList& hooks) {
    [&]<std::size_t... kEntry>(std::index_sequence<kEntry...>) {
        const std::initializer_list<int> in_order{
            (list<kEntry>(hooks, std::make_index_sequence<kEntries[kEntry].signature.arguments>()),
             0)...};
        static_cast<void>(in_order);
    }
    (std::make_index_sequence<kEntries.size()>());
}

}  // namespace mlc::mpi
