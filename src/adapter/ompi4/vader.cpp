// The receiver needs nothing of ours. Stock ob1 already polls vader, which it keeps for copying
// long host messages, and puts what arrives by either transport back in order.
#include "adapter/ompi4/vader.hpp"

#include <algorithm>
#include <array>
#include <atomic>

#include "adapter/ompi/abi.hpp"
#include "adapter/ompi/mca.hpp"
#include "adapter/ompi4/gpu_buffers.hpp"
#include "hook/interpose/symbols.hpp"

namespace mlc::adapter::ompi4 {
namespace {

// As far as they are used here, 4.1 lays these out as 5.0 does.
using ompi::Convertor;
using ompi::Endpoint;
using ompi::Fragment;
using ompi::Process;
using ompi::Transport;

// How smcuda's record of a peer begins: the ranks on this node.
struct Ranks {
    unsigned mine;
    unsigned peers;
};

struct Peer {
    const Process* process;
    const Endpoint* by_smcuda;
    Endpoint* by_vader;
    std::atomic<int> chances_to_agree;
};

// Set while MPI is being initialised, before any thread can send.
struct State {
    Transport* vader;
    ompi::AddProcs* vader_add_procs;
    ompi::AddProcs* smcuda_add_procs;
    ompi::SendInline* smcuda_send_inline;
};
constinit State state{};
constinit std::array<Peer, 512> peers{};  // any more keep to smcuda

Peer* peer_at(const Endpoint* by_smcuda) {
    const unsigned rank = reinterpret_cast<const Ranks*>(by_smcuda)->peers;
    return rank < peers.size() ? &peers[rank] : nullptr;
}

int smcuda_add_procs(Transport* smcuda, std::size_t count, Process** processes,
                     Endpoint** endpoints, void* reachable) {
    const int status = state.smcuda_add_procs(smcuda, count, processes, endpoints, reachable);
    for (std::size_t i = 0; status == ompi::kSuccess && i < count; ++i) {
        Peer* peer = endpoints[i] != nullptr ? peer_at(endpoints[i]) : nullptr;
        if (peer == nullptr || peer->process != nullptr) continue;
        peer->process = processes[i];
        peer->by_smcuda = endpoints[i];
    }
    return status;
}

// It ranks lower, so it connects second.
int vader_add_procs(Transport* vader, std::size_t count, Process** processes, Endpoint** endpoints,
                    void* reachable) {
    const int status = state.vader_add_procs(vader, count, processes, endpoints, reachable);
    for (std::size_t i = 0; status == ompi::kSuccess && i < count; ++i) {
        if (endpoints[i] == nullptr) continue;
        const auto peer = std::ranges::find(peers, processes[i], &Peer::process);
        if (peer != peers.end()) peer->by_vader = endpoints[i];
    }
    return status;
}

// Once a rank uses the GPU, smcuda takes its next few messages to each peer as chances to agree on
// IPC. Without them, the first GPU message to that peer would be staged.
bool is_needed_by_smcuda(Peer& peer) {
    constexpr int kTries = 5;
    return uses_gpu() && peer.chances_to_agree.load(std::memory_order_relaxed) < kTries &&
           peer.chances_to_agree.fetch_add(1, std::memory_order_relaxed) < kTries;
}

// ob1 offers each message of up to 256 bytes without `unsent`, and starts afresh if it is declined.
// Without a payload, the convertor is not initialised.
int send_inline(Transport* smcuda, Endpoint* endpoint, Convertor* convertor, void* header,
                std::size_t header_size, std::size_t size, std::uint8_t order, std::uint32_t flags,
                std::uint8_t tag, Fragment** unsent) {
    Peer* peer = peer_at(endpoint);
    if (unsent == nullptr && (size == 0 || (convertor->flags & Convertor::kOnGpu) == 0) &&
        peer != nullptr && peer->by_smcuda == endpoint && peer->by_vader != nullptr &&
        !is_needed_by_smcuda(*peer)) {
        return state.vader->send_inline(state.vader, peer->by_vader, convertor, header, header_size,
                                        size, order, flags, tag, nullptr);
    }
    return state.smcuda_send_inline(smcuda, endpoint, convertor, header, header_size, size, order,
                                    flags, tag, unsent);
}

// Its settings and its exported function must be where we take them to be.
bool is_as_expected(void* opal, const Transport& transport, const char* exclusivity,
                    const char* send_inline) {
    return ompi::storage_of(opal, exclusivity) == &transport.exclusivity &&
           hook::find_symbol(hook::library_at(&transport), send_inline) ==
               reinterpret_cast<void*>(transport.send_inline);
}

}  // namespace

const char* send_short_messages_by_vader(void* opal) {
    // Below a transport that outranks it, ob1 keeps one only if it can put, get and fetch-and-add.
    constexpr std::uint32_t kKept = 0x2 | 0x4 | 0x10000;
    const auto* item =
        static_cast<ompi::Class*>(hook::find_variable(opal, "opal_list_item_t_class"));
    if (item == nullptr || item->size != sizeof(ompi::ListItem)) return "it is a debugging build";
    Transport* smcuda = ompi::started_transport(opal, "smcuda");
    Transport* vader = ompi::started_transport(opal, "vader");
    if (smcuda == nullptr || vader == nullptr) return "it does not use both smcuda and vader";
    if (!is_as_expected(opal, *smcuda, "btl_smcuda_exclusivity", "mca_btl_smcuda_sendi") ||
        !is_as_expected(opal, *vader, "btl_vader_exclusivity", "mca_btl_vader_sendi")) {
        return "its transports are not stock";
    }
    if (smcuda->exclusivity <= vader->exclusivity) return "smcuda does not outrank vader";
    if ((vader->flags[0] & kKept) != kKept) {
        return "ob1 drops vader, whose single_copy_mechanism is none or whose flags have been set";
    }
    state = {vader, vader->add_procs, smcuda->add_procs, smcuda->send_inline};
    vader->add_procs = vader_add_procs;
    smcuda->add_procs = smcuda_add_procs;
    smcuda->send_inline = send_inline;
    return nullptr;
}

}  // namespace mlc::adapter::ompi4
