// The way by which a buffer of an MPI call reaches the MPI.
#pragma once

#include <cstdint>
#include <optional>

#include "route/choice.hpp"
#include "stack/abilities.hpp"

namespace mlc::route {

enum class Memory : std::uint8_t {
    kHost,
    kEstablished,  // legacy IPC accepts it, and it is used often enough to repay a peer's mapping
    kNew,          // the same, but not yet
    kUnshareable,  // pool, VMM and graph memory, and variables
    kManagedOnGpu,
    kManagedOnCpu,
    kScattered,  // over several allocations
};

struct Message {
    Memory memory;
    stack::Use use;
    bool is_contiguous;
    std::uint64_t size;  // for each peer
    stack::Peers peers = stack::Peers::kOthers;
    bool is_persistent = false;  // it is made to be used often, and its way cannot change

    bool overlaps = false;  // with other messages of the rank, as in an exchange or a window

    // False if the call gives a host address, such as MPI_BOTTOM, and a datatype that leads to the
    // GPU. Open MPI looks only at the address.
    bool is_recognised = true;

    // The rank's circumstances.
    bool takes_turns = false;  // with other processes on the GPU, so that a kernel is slow to start
    bool is_among_threads = false;  // several have passed GPU buffers, and so will the peer's
    bool is_ipc_guarded = true;     // or else a copy from staging might wait for room on the GPU
    bool is_finalizing = false;
};

// Up to here, two copies across the bus and a host message beat three copies on the GPU.
constexpr std::uint64_t kSmallMessage = 64 << 10;

// From here on, a hop beats UCX's own staging even in an exchange.
constexpr std::uint64_t kLongMessage = 4 << 20;

// Only the copy engines need no turn.
constexpr bool suits_host_hop(const Message& message) {
    return message.takes_turns ? message.size < (1 << 20) : message.size <= kSmallMessage;
}

// UCX stages such memory itself, without a copy by the CPU, and overlaps the messages of a window
// or an exchange. A hop waits for each of its steps, and so wins only for long messages that go
// alone.
constexpr bool suits_staging_by_ucx(const Message& message) {
    constexpr std::uint64_t kLongestOnHost = 512 << 10;  // past this, its copies would be guarded
    if (message.memory != Memory::kUnshareable && message.memory != Memory::kManagedOnGpu)
        return false;
    if (message.overlaps) return message.takes_turns || message.size <= kLongestOnHost;
    const bool is_managed = message.memory == Memory::kManagedOnGpu;
    // A collective's copy of its own block would wait for a turn.
    return (is_only_moved(message.use) ||
            (message.use == stack::Use::kCollective && !message.takes_turns)) &&
           (message.size >= kSmallMessage || (is_managed && message.takes_turns)) &&
           message.size < (message.takes_turns && !is_managed ? kLongMessage : kLongestOnHost + 1);
}

// Why only the host can pass it on, if that is so.
constexpr std::optional<Reason> need_for_host(const Message& message, const stack::Abilities& mpi) {
    using stack::Use;
    if (message.use == Use::kReduction || message.use == Use::kAccumulate)
        return message.is_contiguous ? Reason::kComputed : Reason::kDatatype;
    if (!mpi.takes_device_memory(message.use, true)) return Reason::kNoCuda;
    if (message.memory == Memory::kScattered) return Reason::kScattered;
    if (mpi.is_slow_to(message.peers)) return Reason::kWithinRank;
    if (message.use == Use::kBroadcast && mpi.stages_broadcasts && message.size > kSmallMessage)
        return Reason::kSlowBroadcast;
    return std::nullopt;
}

// Why a contiguous buffer hops.
constexpr Reason flaw_of(const Message& message, const stack::Abilities& mpi) {
    if (message.memory == Memory::kNew) return Reason::kNew;
    if (mpi.is_over_ucx() && message.overlaps && message.size < kLongMessage)
        return Reason::kNeedsNoRoom;
    return message.memory == Memory::kUnshareable ? Reason::kUnshareable : Reason::kManaged;
}

// For any but host memory, and managed memory that is to stay on the CPU.
constexpr Choice choose_from_gpu(const Message& message, const stack::Abilities& mpi) {
    if (const std::optional<Reason> need = need_for_host(message, mpi))
        return {Way::kHostHop, *need};
    // MVAPICH aborts on IPC once MPI_Finalize has begun. Stock never sends managed memory by IPC,
    // so that must not meet the race even if only the peer has threads.
    const bool is_managed =
        message.memory == Memory::kManagedOnGpu || message.memory == Memory::kManagedOnCpu;
    const bool stock_tries_ipc =
        (message.memory == Memory::kEstablished || message.memory == Memory::kNew) &&
        (message.is_contiguous || mpi.transport == stack::Transport::kMpich);
    const bool has_device_hop =
        message.is_ipc_guarded && !mpi.ipc_may_abort && (stock_tries_ipc || !mpi.ipc_is_unproven);
    const bool ipc_fails = message.is_finalizing || !has_device_hop ||
                           (mpi.has_ipc_race && (message.is_among_threads || is_managed));
    const Way hop = suits_host_hop(message) || ipc_fails ? Way::kHostHop : Way::kDeviceHop;
    if (!message.is_contiguous) return {hop, Reason::kDatatype};
    if (!mpi.has_ipc) return {Way::kDirect, Reason::kNoIpc};
    const bool repays_mapping = message.memory == Memory::kEstablished ||
                                (message.memory == Memory::kNew && message.is_persistent);
    if (repays_mapping) return {Way::kDirect, Reason::kShareable};
    // A long host hop would be slower than stock. A short one would put off UCX's first waits,
    // which only the same patches can leave out.
    if (!has_device_hop && (!suits_host_hop(message) || mpi.is_over_ucx()))
        return {Way::kDirect, Reason::kNoDeviceHop};
    // Nobody maps the origin of a one-sided call, so a hop can save only a turn.
    const bool saves_turn = message.takes_turns && hop == Way::kHostHop;
    if ((mpi.is_over_ucx() && suits_staging_by_ucx(message)) ||
        (message.use == stack::Use::kOneSided && !saves_turn))
        return {Way::kDirect, Reason::kMpiIsQuick};
    return {hop, flaw_of(message, mpi)};
}

constexpr Choice choose(const Message& message, const stack::Abilities& mpi) {
    using stack::Transport, stack::Use;
    constexpr Choice kLeftToMpi{Way::kDirect, Reason::kMpiIsQuick};
    const bool is_on_cpu = message.memory == Memory::kManagedOnCpu;
    if (message.memory == Memory::kHost) return {Way::kDirect, Reason::kHostMemory};
    if (mpi.transport == Transport::kUnknown) return {Way::kDirect, Reason::kUnknownMpi};
    if (message.use == Use::kFile && mpi.takes_device_memory(Use::kFile, true)) return kLeftToMpi;
    if (is_collective(message.use) && mpi.has_gpu_collectives) {
        return message.is_recognised || is_on_cpu ? kLeftToMpi
                                                  : Choice{Way::kHostHop, Reason::kNoCuda};
    }

    const bool is_taken_for_host = mpi.takes_managed_for_host(message.use);
    if (is_on_cpu) {
        // MVAPICH would pack it in a kernel, and so move its pages.
        const bool is_packed_on_gpu = mpi.transport == Transport::kMpich && !message.is_contiguous;
        if (is_taken_for_host && !is_packed_on_gpu) return kLeftToMpi;
        // A persistent request is often made before any kernel has run, and the CPU would then
        // fetch the pages at each start.
        if (!message.is_persistent) return {Way::kAsHost, Reason::kOnCpu};
    }
    // A few page faults take less time than the turn that any copy of managed memory needs.
    if (message.memory == Memory::kManagedOnGpu && is_taken_for_host && message.is_contiguous &&
        message.takes_turns && suits_host_hop(message)) {
        return kLeftToMpi;
    }
    return choose_from_gpu(message, mpi);
}

// Whether this rank would have a kernel compute a reduction of its GPU memory.
constexpr bool suits_reducing_kernel(stack::Use use, std::uint64_t size, bool takes_turns,
                                     const stack::Abilities& mpi) {
    constexpr std::uint64_t kWorthTurn = 256 << 10;
    return mpi.transport != stack::Transport::kUnknown &&
           !(is_collective(use) && mpi.has_gpu_collectives) && (!takes_turns || size >= kWorthTurn);
}

}  // namespace mlc::route
