// What an MPI does with GPU buffers when memlocus changes none of its calls.
#pragma once

#include <chrono>
#include <cstdint>

namespace mlc::stack {

// What a call does with a buffer.
enum class Use : std::uint8_t {
    kMessage,     // only sends or receives it
    kBroadcast,   // likewise, in a collective
    kCollective,  // may also copy it within the rank
    kReduction,
    kAccumulate,  // computes with it outside a collective, or converts it
    kOneSided,    // MPI_Put and MPI_Get
    kFile,
};

constexpr bool is_only_moved(Use use) { return use == Use::kMessage || use == Use::kBroadcast; }

constexpr bool is_collective(Use use) {
    return use == Use::kBroadcast || use == Use::kCollective || use == Use::kReduction;
}

// Whom a buffer's data goes to, or comes from.
enum class Peers : std::uint8_t {
    kOthers,
    kSelf,
    kLargelySelf,  // a rank is its own neighbour, as on a periodic axis of one rank
};

// What carries GPU buffers within a node.
enum class Transport : std::uint8_t {
    kNone,      // the MPI takes every buffer for host memory
    kUcxAlone,  // so does this Open MPI, but its UCX knows CUDA
    kUcx,
    kOb1,
    kMpich,
    kUnknown,  // it may know CUDA
};

using Patience = std::chrono::microseconds;
constexpr Patience kForEver = Patience::max();

struct Abilities {
    Transport transport = Transport::kUnknown;
    bool has_ipc = true;
    bool has_gpu_collectives = false;  // UCC or hcoll, which need all ranks' buffers to be alike
    bool takes_gpu_origins = true;     // of one-sided calls
    bool stages_broadcasts = false;    // through the host, a few KiB at a time
    bool has_ipc_race = false;         // two threads that receive by IPC may deadlock
    bool ipc_may_abort = false;    // it also tries IPC between GPUs that cannot reach each other
    bool ipc_is_unproven = false;  // it tries IPC on a GPU that may be hidden, and fails badly
    bool flags_contexts = false;   // its UCX sets SYNC_MEMOPS on a buffer's context, not the buffer
    bool starts_with_fence = false;  // MPI_Init waits until all the node's ranks have called it

    constexpr bool is_over_ucx() const {
        return transport == Transport::kUcx || transport == Transport::kUcxAlone;
    }

    // Whether device memory in one allocation survives the call. Not every reduction does.
    constexpr bool takes_device_memory(Use use, bool is_contiguous) const {
        if (use == Use::kReduction || use == Use::kAccumulate) return false;
        if (transport == Transport::kUcxAlone) return is_only_moved(use) && is_contiguous;
        return transport != Transport::kNone && (use != Use::kOneSided || takes_gpu_origins);
    }

    // Otherwise it has the driver copy managed memory, wherever the pages are.
    constexpr bool takes_managed_for_host(Use use) const {
        // MVAPICH stages a reduction itself, and writes past the end of a scattered result.
        return transport == Transport::kNone ||
               (transport == Transport::kMpich && use != Use::kReduction) ||
               (transport == Transport::kUcxAlone && use == Use::kFile);
    }

    // Whether it copies what stays within the rank through the host, in small fragments.
    constexpr bool is_slow_to(Peers peers) const {
        return (peers != Peers::kOthers && transport == Transport::kOb1) ||
               (peers == Peers::kSelf && transport == Transport::kMpich);
    }

    // Whether a receive that is too short still gets the start of a long message.
    constexpr bool writes_truncated_messages() const { return transport == Transport::kOb1; }

    // How long a hop waits for what the program has queued on the legacy default stream. Measured
    // on an H200 with driver 580; docs/dev/front.md has the table.
    constexpr Patience patience(Use use, bool is_contiguous, bool is_long_receive) const {
        using namespace std::chrono_literals;
        switch (transport) {
            case Transport::kUcx:
            case Transport::kUcxAlone: return is_only_moved(use) && is_contiguous ? 0us : kForEver;
            case Transport::kMpich:
                if (is_contiguous) return 0us;
                // Collectives wait at some sizes only, so neither waiting nor not is safe.
                if (is_collective(use)) return 1s;
                return is_long_receive ? kForEver : 0us;
            default: return kForEver;
        }
    }
};

}  // namespace mlc::stack
