#include "adapter/ompi/handshake.hpp"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>

#include "adapter/core_access.hpp"
#include "adapter/ompi/device.hpp"

namespace mlc::adapter::ompi {
namespace {

// A control message, which is never zero. Until we have asked, it can only be a peer's request.
using Request = std::uint64_t;

struct State {
    Handshake handshake;
    Receiver original;
    int enabled;
    std::span<Endpoint* const> peers;
    Request* unanswered;  // one for each peer
};
constinit State state{};
constinit std::atomic<bool> waiting{};

void answer(std::size_t peer) {
    Request request = std::atomic_ref(state.unanswered[peer]).exchange(0);
    if (request == 0) return;
    const Segment segment{&request, sizeof request};
    const Arrival arrival{state.peers[peer], &segment, 1, 0, state.original.data};
    state.original.receive(state.handshake.smcuda, &arrival);
}

// smcuda asks, if it has not yet, before it finds that this message is too long to send.
void ask(Endpoint* peer) {
    constexpr std::size_t kTooLong = SIZE_MAX;
    Transport* smcuda = state.handshake.smcuda;
    smcuda->send_inline(smcuda, peer, nullptr, nullptr, 0, kTooLong, 0, 0, 0, nullptr);
}

void receive(Transport* smcuda, const Arrival* arrival) {
    const auto found = std::ranges::find(state.peers, arrival->endpoint);
    if (!waiting || found == state.peers.end()) return state.original.receive(smcuda, arrival);
    const auto peer = static_cast<std::size_t>(found - state.peers.begin());
    Request request = 0;
    std::memcpy(&request, arrival->segments->data, sizeof request);
    std::atomic_ref(state.unanswered[peer]).store(request);
    if (!waiting) answer(peer);  // another thread has just gone through the list
}

}  // namespace

bool postpone_handshakes(const Handshake& handshake, std::span<Endpoint* const> peers) {
    auto* unanswered = static_cast<Request*>(std::calloc(peers.size(), sizeof(Request)));
    if (unanswered == nullptr) return false;
    std::free(state.unanswered);
    state = {handshake, *handshake.receiver, *handshake.enabled, peers, unanswered};
    handshake.receiver->receive = receive;
    *handshake.enabled = 0;
    waiting = true;
    return true;
}

void shake_hands_if_ready() {
    if (!waiting.load(std::memory_order_relaxed)) return;
    const std::optional<int> device = device_in_use();
    if (!device || !waiting.exchange(false)) return;
    MLC_ADAPTER_LOG(MLC_LOG_DEBUG, "ompi: this rank uses GPU %d; smcuda may shake hands", *device);
    *state.handshake.enabled = state.enabled;
    for (std::size_t peer = 0; peer < state.peers.size(); ++peer) {
        answer(peer);
        ask(state.peers[peer]);
    }
}

}  // namespace mlc::adapter::ompi
