// A hook for each entry of the table. All that most calls on host memory pay is here.
#include <utility>

#include "cache/host_map.hpp"
#include "mpi/buffer.hpp"
#include "mpi/hooks.hpp"
#include "mpi/requests.hpp"
#include "mpi/self_sends.hpp"
#include "mpi/serve.hpp"
#include "mpi/teams.hpp"
#include "mpi/watch.hpp"

namespace mlc::mpi {
namespace {

constinit std::array<std::atomic<void*>, kEntries.size()> originals{};

// These two call nothing, so that a hook need save none of its arguments. They may say no wrongly.
template <BufferSlots kSlots, class Words>
[[gnu::always_inline]] inline bool is_host(const Words& words) {
    if constexpr (!kSlots.address) {
        return true;
    } else {
        const Word address = words[kSlots.address.index];
        const auto& map = *static_cast<const cache::HostMap*>(mlc_host_map_v1);
        return address_decides(kSlots, words) &&
               (map.is_host_block(address, 1) || address == abi.in_place);
    }
}

template <Slot kCommunicator, Slot kPeer, Slot kTag, class Words>
[[gnu::always_inline]] inline bool is_unfollowed(const Words& words) {
    if constexpr (!kTag) {
        return true;
    } else {
        return unfollowed_flag(words[kCommunicator.index], words[kPeer.index], words[kTag.index])
            .load(std::memory_order_acquire);
    }
}

template <std::size_t kEntry, std::size_t... kArguments>
int hook(decltype(kArguments, Word{})... arguments) {
    constexpr const Signature& kIts = kEntries[kEntry].signature;
    const std::array words{arguments...};
    void* const original = originals[kEntry].load(std::memory_order_relaxed);
    const bool passes = !is_watching() && !may_be_voted_on(kEntries[kEntry], words) &&
                        is_host<kIts.buffers[0]>(words) && is_host<kIts.buffers[1]>(words) &&
                        is_host<kIts.buffers[2]>(words) &&
                        is_unfollowed<kIts.communicator, kIts.destination, kIts.send_tag>(words) &&
                        is_unfollowed<kIts.communicator, kIts.source, kIts.receive_tag>(words);
    if (!passes) [[unlikely]]
        return serve({kEntries[kEntry], original, {arguments...}}, __builtin_return_address(0));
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
