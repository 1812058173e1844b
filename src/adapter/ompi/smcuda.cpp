#include "adapter/ompi/smcuda.hpp"

#include <algorithm>
#include <cstdlib>
#include <span>

#include "adapter/ompi/device.hpp"
#include "adapter/ompi/handshake.hpp"
#include "adapter/ompi/mca.hpp"
#include "adapter/ompi/pairing.hpp"
#include "adapter/ompi/roll_call.hpp"
#include "base/log.hpp"
#include "hook/interpose/symbols.hpp"
#include "transfer/gpu.hpp"
#include "transfer/guards.hpp"

namespace mlc::adapter::ompi {
namespace {

constexpr std::size_t kControlTag = 0x22;

// Set while MPI is being initialised, before any thread can send.
struct State {
    void* opal;
    int (*create_stream)(int, Handle**);  // the original
    Transport* smcuda;
    Transport original;
    int (*progress)();
    Handshake handshake;
    bool stock_would_start;
    bool connected;
    Process** processes;  // the peers on this node
    Endpoint** endpoints;
};
constinit State state{};

int progress() {
    const int events = state.progress();
    shake_hands_if_ready();
    send_stranded_packets();
    return events;
}

// ob1 registers the receiver's buffer too, though smcuda makes no use of that. If IPC refuses the
// buffer, ob1 puts the message off until some other send completes, which may be never.
constinit char no_key = 0;

void* register_memory(Transport* smcuda, Endpoint* endpoint, void* address, std::size_t size,
                      std::uint32_t flags) {
    constexpr std::uint32_t kLocalWrite = 1;
    if (!state.stock_would_start) transfer::guard_all_ipc_copies();
    // Without smcuda the sender would have copied the message, after its default stream's work. A
    // receiver's copy waits for none of that, so the buffer is not offered.
    const bool is_sent = (flags & kLocalWrite) == 0;
    if (is_sent && !state.stock_would_start && transfer::is_default_stream_busy()) return nullptr;
    void* key = state.original.register_memory(smcuda, endpoint, address, size, flags);
    return key == nullptr && !is_sent ? &no_key : key;
}

int deregister_memory(Transport* smcuda, void* key) {
    return key == &no_key ? kSuccess : state.original.deregister_memory(smcuda, key);
}

// Each of smcuda's registrations has an event, which must be left to its context like our own.
void spare_registrations_events() {
    void* cache = hook::library_at(storage_of(state.opal, "rcache_gpusm_major_version"));
    Class* registration = nullptr;
    if (hook::bind(cache, "mca_rcache_gpusm_registration_t_class", registration)) {
        registration->destruct = nullptr;
    }
}

void pair_with_sm(void* ob1, bool all_have_adapter, std::size_t peers) {
    Pair pair{started_transport(state.opal, "sm"), state.smcuda};
    const char* obstacle = nullptr;
    if (pair.sm == nullptr) {
        obstacle = "sm is not in use";
    } else if (!all_have_adapter) {
        obstacle = "a rank on this node runs without the adapter";
    } else if (!hook::bind(ob1, "mca_pml_ob1_process_pending_packets", pair.send_pending_packets)) {
        obstacle = "ob1 is not stock";
    } else {
        obstacle = pair_transports(pair, {state.processes, peers}, {state.endpoints, peers});
    }
    if (obstacle == nullptr) {
        log(MLC_LOG_INFO, "host messages go by sm, and GPU messages by smcuda");
    } else {
        log(MLC_LOG_INFO, "sm and smcuda are not paired: %s", obstacle);
    }
}

// Those that smcuda will connect to: the rest of our job on this node.
std::size_t list_peers(std::span<Process* const> processes) {
    const Process* (*local_process)() = nullptr;
    if (!hook::bind(state.opal, "opal_proc_local_get", local_process)) return 0;
    const Process* self = local_process();
    const auto is_peer = [self](const Process* other) {
        return other != self && other->job == self->job &&
               (other->locality & Process::kOnThisNode) != 0;
    };
    const auto peers = static_cast<std::size_t>(std::ranges::count_if(processes, is_peer));
    if (peers == 0) return 0;
    std::free(static_cast<void*>(state.processes));
    std::free(static_cast<void*>(state.endpoints));
    state.processes = static_cast<Process**>(std::calloc(peers, sizeof(void*)));
    state.endpoints = static_cast<Endpoint**>(std::calloc(peers, sizeof(void*)));
    if (state.processes == nullptr || state.endpoints == nullptr) return 0;
    std::ranges::copy_if(processes, state.processes, is_peer);
    return peers;
}

// The first call that names any peer on this node names them all.
int add_procs(Transport* smcuda, std::size_t count, Process** processes, Endpoint** endpoints,
              void* reachable) {
    const std::size_t peers = state.connected ? 0 : list_peers({processes, count});
    if (peers == 0) return state.original.add_procs(smcuda, count, processes, endpoints, reachable);

    const bool all_have_adapter = std::all_of(state.processes, state.processes + peers,
                                              [](const Process* p) { return has_answered(*p); });
    if (!all_have_adapter && !state.stock_would_start) {
        log(MLC_LOG_INFO, "smcuda is dropped: a rank on this node runs without the adapter");
        return kSuccess;  // and reaches nobody
    }
    spare_registrations_events();
    // smcuda waits here for its peers, but is not polled yet.
    const int status = state.original.add_procs(smcuda, count, processes, endpoints, reachable);
    if (status != kSuccess) return status;
    state.connected = true;
    for (std::size_t i = 0, peer = 0; i < count && peer < peers; ++i) {
        if (processes[i] == state.processes[peer]) state.endpoints[peer++] = endpoints[i];
    }
    if (!postpone_handshakes(state.handshake, {state.endpoints, peers})) return kOutOfResource;
    pair_with_sm(hook::library_at(__builtin_return_address(0)), all_have_adapter, peers);
    return kSuccess;
}

// Its settings and its exported functions must be where we take them to be.
bool is_as_expected(const Transport& smcuda, void* library) {
    const auto exports = [library](const char* name, auto* function) {
        return hook::find_symbol(library, name) == reinterpret_cast<void*>(function);
    };
    return storage_of(state.opal, "btl_smcuda_exclusivity") == &smcuda.exclusivity &&
           storage_of(state.opal, "btl_smcuda_accelerator_max_send_size") ==
               &smcuda.gpu_fragment_size &&
           exports("mca_btl_smcuda_add_procs", smcuda.add_procs) &&
           exports("mca_btl_smcuda_sendi", smcuda.send_inline) &&
           exports("mca_btl_smcuda_component_progress", smcuda.component->progress);
}

bool attach_to(Transport& smcuda, void* library) {
    auto* receivers = static_cast<Receiver*>(
        hook::find_variable(state.opal, "mca_btl_base_active_message_trigger"));
    auto* use_ipc = static_cast<int*>(storage_of(state.opal, "btl_smcuda_use_cuda_ipc"));
    if (receivers == nullptr || use_ipc == nullptr || !is_as_expected(smcuda, library) ||
        !answer_roll_call(state.opal)) {
        return false;
    }
    state.smcuda = &smcuda;
    state.original = smcuda;
    state.progress = smcuda.component->progress;
    state.handshake = {&smcuda, &receivers[kControlTag], use_ipc};
    state.stock_would_start = device_in_use().has_value();
    smcuda.add_procs = add_procs;
    smcuda.register_memory = register_memory;
    smcuda.deregister_memory = deregister_memory;
    smcuda.component->progress = progress;
    return true;
}

// After its last session Open MPI may start again, and we have kept smcuda loaded.
void release() {
    forget_pairing();
    if (Transport* smcuda = state.smcuda) {
        smcuda->add_procs = state.original.add_procs;
        smcuda->register_memory = state.original.register_memory;
        smcuda->deregister_memory = state.original.deregister_memory;
        smcuda->component->progress = state.progress;
    }
    state.smcuda = nullptr;
    state.connected = false;
}

// Making its stream is the first thing that smcuda does when it starts.
int create_stream(int device, Handle** stream) {
    void* caller = hook::library_at(__builtin_return_address(0));
    auto* smcuda = static_cast<Transport*>(hook::find_symbol(caller, "mca_btl_smcuda"));
    if (smcuda != nullptr && smcuda != state.smcuda && !attach_to(*smcuda, caller)) {
        log(MLC_LOG_INFO, "smcuda is left alone: it is not laid out as in Open MPI 5.0");
        return state.create_stream(device, stream);
    }
    return new_handle(device, stream);
}

}  // namespace

void keep_smcuda(Accelerator& table, void* opal, void* component) {
    release();
    state.opal = opal;
    state.create_stream = table.create_stream;
    if (defer_context_use(table, component)) {
        table.create_stream = create_stream;
    } else {
        log(MLC_LOG_INFO, "smcuda is left alone: Open MPI's objects are not a release build's");
    }
}

}  // namespace mlc::adapter::ompi
