#include "adapter/ompi/pairing.hpp"

#include <algorithm>
#include <cstdlib>

#include "adapter/buffer.hpp"
#include "adapter/ompi/mca.hpp"

namespace mlc::adapter::ompi {
namespace {

constexpr std::uint32_t kSmExclusivity = 64 * 1024;

// Set while MPI is being initialised, before any thread can send.
struct State {
    Pair pair;
    Transport sm;  // as it was
    Send* smcuda_send;
    std::span<Process* const> processes;
    std::span<Endpoint* const> smcuda_endpoints;
    Endpoint** sm_endpoints;
    Route by_sm;
};
constinit State state{};

int add_procs(Transport* sm, std::size_t count, Process** processes, Endpoint** endpoints,
              void* reachable) {
    const int status = state.sm.add_procs(sm, count, processes, endpoints, reachable);
    for (std::size_t i = 0; status == kSuccess && i < count; ++i) {
        const auto peer = std::ranges::find(state.processes, processes[i]);
        if (peer == state.processes.end()) continue;
        state.sm_endpoints[peer - state.processes.begin()] = endpoints[i];
    }
    return status;
}

Endpoint* smcuda_endpoint_for(const Endpoint* sm_endpoint) {
    for (std::size_t peer = 0; peer < state.processes.size(); ++peer) {
        if (state.sm_endpoints[peer] == sm_endpoint) return state.smcuda_endpoints[peer];
    }
    return nullptr;
}

// The fragment is this thread's alone. It came from its last user through the peer and a lock-free
// list of Open MPI's, and ThreadSanitizer sees neither.
[[gnu::no_sanitize_thread]] void change_flags(void* header, std::uint8_t set,
                                              std::uint8_t cleared) {
    std::uint8_t& flags = static_cast<std::uint8_t*>(header)[1];
    flags = (flags | set) & ~cleared;
}

// A receiver that declines to fetch a message asks for it in fragments. Between host and GPU it now
// does so by paths that forget to ask for a few at a time, and one long message would use up the
// segment that all the ranks share.
void limit_fragments(void* header, std::uint8_t tag) {
    constexpr std::uint8_t kAcknowledgement = 0x44;
    constexpr std::uint8_t kFewAtATime = 0x10;
    if (tag == kAcknowledgement) change_flags(header, kFewAtATime, 0);
}

int send(Transport* sm, Endpoint* endpoint, Fragment* fragment, std::uint8_t tag) {
    limit_fragments(fragment->segments->data, tag);
    return state.sm.send(sm, endpoint, fragment, tag);
}

// An offer of IPC says that its buffer is fit for any direct copy. A host receiver would count on
// sm to make one, and wait for ever.
int send_by_smcuda(Transport* smcuda, Endpoint* endpoint, Fragment* fragment, std::uint8_t tag) {
    constexpr std::uint8_t kOffer = 0x43;
    constexpr std::uint8_t kFitForDirectCopy = 0x0c;
    if (tag == kOffer) change_flags(fragment->segments->data, 0, kFitForDirectCopy);
    return state.smcuda_send(smcuda, endpoint, fragment, tag);
}

// ob1 offers every short message here first, whatever the limits say. Without a payload, the
// convertor is not initialised.
int send_inline(Transport* sm, Endpoint* endpoint, Convertor* convertor, void* header,
                std::size_t header_size, std::size_t size, std::uint8_t order, std::uint32_t flags,
                std::uint8_t tag, Fragment** unsent) {
    if (size != 0 && (convertor->flags & Convertor::kOnGpu) != 0 && unsent == nullptr)
        [[unlikely]] {
        if (Endpoint* other = smcuda_endpoint_for(endpoint)) {
            Transport* smcuda = state.pair.smcuda;
            return smcuda->send_inline(smcuda, other, convertor, header, header_size, size, order,
                                       flags, tag, nullptr);
        }
    }
    limit_fragments(header, tag);
    return state.sm.send_inline(sm, endpoint, convertor, header, header_size, size, order, flags,
                                tag, unsent);
}

bool cpu_can_write(const void* address) {
    if (mlc_is_host(address, 1) != 0) return true;
    const Buffer buffer(address, 1);
    return buffer.status != MLC_OK || buffer.is_plain_host() || buffer.kind == MLC_KIND_MANAGED;
}

// The kernel cannot copy a host message into GPU memory, and sm would complain when it failed.
int get(Transport* sm, Endpoint* endpoint, void* to, std::uint64_t from, void* local_key,
        void* remote_key, std::size_t size, int flags, int order, void* callback, void* context,
        void* data) {
    if (!cpu_can_write(to)) return kError;
    return state.sm.get(sm, endpoint, to, from, local_key, remote_key, size, flags, order, callback,
                        context, data);
}

constinit Get* get_from_self = nullptr;

int get_unless_to_gpu(Transport* self, Endpoint* endpoint, void* to, std::uint64_t from,
                      void* local_key, void* remote_key, std::size_t size, int flags, int order,
                      void* callback, void* context, void* data) {
    if (!cpu_can_write(to)) return kError;
    return get_from_self(self, endpoint, to, from, local_key, remote_key, size, flags, order,
                         callback, context, data);
}

}  // namespace

void keep_self_from_gpu_memory(void* mpi) {
    Transport* const self = started_transport(mpi, "self");
    if (self == nullptr || self->get == nullptr || self->get == get_unless_to_gpu ||
        storage_of(mpi, "btl_self_exclusivity") != &self->exclusivity) {
        return;
    }
    get_from_self = self->get;
    self->get = get_unless_to_gpu;
}

const char* pair_transports(const Pair& pair, std::span<Process* const> processes,
                            std::span<Endpoint* const> smcuda_endpoints) {
    Transport& sm = *pair.sm;
    Transport& smcuda = *pair.smcuda;
    if (sm.exclusivity != kSmExclusivity || smcuda.exclusivity != kSmExclusivity + 1) {
        return "their exclusivities have been set";
    }
    auto* sm_endpoints = static_cast<Endpoint**>(std::calloc(processes.size(), sizeof(void*)));
    if (sm_endpoints == nullptr) return "memory is short";
    state = {pair, sm, smcuda.send, processes, smcuda_endpoints, sm_endpoints, {.transport = &sm}};

    // ob1 keeps both, and starts each message on the one with the lower latency.
    // Lowering smcuda instead would let in the networks that rank with sm.
    sm.exclusivity = smcuda.exclusivity;
    smcuda.latency = sm.latency + 1;
    // It would then spread a staged message over both, by bandwidth. But the faster of the two is
    // given all of a message that is within its eager limit, which smcuda has no other use for now.
    smcuda.bandwidth = sm.bandwidth + 1;
    smcuda.eager_limit = SIZE_MAX;
    // These choose between copying a GPU message and offering it for IPC.
    sm.gpu_eager_limit = smcuda.gpu_eager_limit;
    sm.gpu_rdma_limit = smcuda.gpu_rdma_limit;

    smcuda.send = send_by_smcuda;
    sm.add_procs = add_procs;
    sm.send_inline = send_inline;
    sm.send = send;
    if (sm.get != nullptr) sm.get = get;
    return nullptr;
}

// ob1 declines an offer of IPC only on the transport that brought it, and only if messages start on
// that one. Otherwise it queues the reply until some other send completes, which may be never.
void send_stranded_packets() {
    if (state.pair.sm != nullptr) state.pair.send_pending_packets(&state.by_sm);
}

void forget_pairing() {
    if (Transport* sm = state.pair.sm) {
        state.pair.smcuda->send = state.smcuda_send;
        sm->exclusivity = state.sm.exclusivity;
        sm->add_procs = state.sm.add_procs;
        sm->send_inline = state.sm.send_inline;
        sm->send = state.sm.send;
        if (sm->get == get) sm->get = state.sm.get;
    }
    std::free(static_cast<void*>(state.sm_endpoints));
    state = {};
}

}  // namespace mlc::adapter::ompi
