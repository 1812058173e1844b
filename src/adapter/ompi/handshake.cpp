#include "adapter/ompi/handshake.hpp"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>

#include "adapter/ompi/device.hpp"
#include "base/log.hpp"

namespace mlc::adapter::ompi {
namespace {

// A control message, which is never zero. Until we have asked, it can only be a peer's request.
using Request = std::uint64_t;

struct Peer {
    Request unanswered;
    int failures;  // of IPC, until it has worked
};
constexpr int kHasWorked = -1;
constexpr int kTooManyFailures = 3;

struct State {
    Handshake handshake;
    Receiver original;
    Get* get;
    int enabled;
    std::span<Endpoint* const> peers;
    Peer* records;  // one for each peer
};
constinit State state{};
constinit std::atomic<bool> waiting{};

void answer(std::size_t peer) {
    Request request = std::atomic_ref(state.records[peer].unanswered).exchange(0);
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

std::size_t index_of(const Endpoint* peer) {
    return static_cast<std::size_t>(std::ranges::find(state.peers, peer) - state.peers.begin());
}

void receive(Transport* smcuda, const Arrival* arrival) {
    if (!waiting) return state.original.receive(smcuda, arrival);
    const std::size_t peer = index_of(arrival->endpoint);
    Request request = 0;
    std::memcpy(&request, arrival->segments->data, sizeof request);
    std::atomic_ref(state.records[peer].unanswered).store(request);
    if (!waiting) answer(peer);  // another thread has just gone through the list
}

// The handshake compares ordinals, so it is fooled if each rank sees only its own GPU. Then every
// offer of IPC fails, prints an error and leaks a fragment, before ob1 stages the message.
int get(Transport* smcuda, Endpoint* peer, void* to, std::uint64_t from, void* local_key,
        void* remote_key, std::size_t size, int flags, int order, void* callback, void* context,
        void* data) {
    const std::atomic_ref failures(state.records[index_of(peer)].failures);
    int so_far = failures.load(std::memory_order_relaxed);
    if (so_far == kTooManyFailures) return kError;
    const int status = state.get(smcuda, peer, to, from, local_key, remote_key, size, flags, order,
                                 callback, context, data);
    if (so_far == kHasWorked || status == kOutOfResource) return status;
    const int next = status == kSuccess ? kHasWorked : so_far + 1;
    if (failures.compare_exchange_strong(so_far, next) && next == kTooManyFailures) {
        log(MLC_LOG_WARN,
            "this rank cannot map a peer's GPU memory, so that peer's messages are staged; is "
            "its GPU hidden from this rank?");
    }
    return status;
}

}  // namespace

bool postpone_handshakes(const Handshake& handshake, std::span<Endpoint* const> peers) {
    auto* records = static_cast<Peer*>(std::calloc(peers.size(), sizeof(Peer)));
    if (records == nullptr) return false;
    std::free(state.records);
    state = {handshake, *handshake.receiver, handshake.smcuda->get, *handshake.enabled, peers,
             records};
    handshake.smcuda->get = get;
    handshake.receiver->receive = receive;
    *handshake.enabled = 0;
    waiting = true;
    return true;
}

void shake_hands_if_ready() {
    if (!waiting.load(std::memory_order_relaxed)) return;
    const std::optional<int> device = device_in_use();
    if (!device || !waiting.exchange(false)) return;
    MLC_DEBUG_LOG("ompi: this rank uses GPU %d; smcuda may shake hands", *device);
    *state.handshake.enabled = state.enabled;
    for (std::size_t peer = 0; peer < state.peers.size(); ++peer) {
        answer(peer);
        ask(state.peers[peer]);
    }
}

}  // namespace mlc::adapter::ompi
