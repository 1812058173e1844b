// The way by which a buffer of an MPI call reaches the MPI.
#pragma once

#include <cstdint>

#include "stack/abilities.hpp"

namespace mlc::route {

enum class Way : std::uint8_t {
    kDirect,     // the call is left as it is
    kDeviceHop,  // through staging on the GPU, which any transport can share
    kHostHop,    // through pinned memory
    kAsHost,     // through host memory, by the CPU
};

constexpr const char* name_of(Way way) {
    constexpr const char* kNames[] = {"direct", "device hop", "host hop", "as host"};
    return kNames[static_cast<int>(way)];
}

enum class Memory : std::uint8_t {
    kHost,
    kEstablished,  // legacy IPC accepts it, and it is used often enough to repay a peer's mapping
    kNew,          // the same, but not yet
    kUnshareable,  // pool, VMM and graph memory, variables, and managed memory on the GPU
    kManagedOnCpu,
    kScattered,  // over several allocations
};

struct Message {
    Memory memory;
    stack::Use use;
    bool is_contiguous;
    std::uint64_t size;  // for each peer
    bool is_to_self = false;
};

// Up to here, two copies across the bus and a host message beat three copies on the GPU.
constexpr std::uint64_t kSmallMessage = 64 << 10;

constexpr Way choose_way(const Message& message, const stack::Abilities& mpi) {
    using stack::Transport, stack::Use;
    const bool knows_cuda = mpi.takes_device_memory(Use::kFile, true);
    if (message.memory == Memory::kHost || mpi.transport == Transport::kUnknown ||
        (is_collective(message.use) && mpi.has_gpu_collectives) ||
        (message.use == Use::kFile && knows_cuda)) {
        return Way::kDirect;
    }
    if (message.memory == Memory::kManagedOnCpu) {
        // MVAPICH would pack it in a kernel, and so move its pages.
        const bool is_packed_on_gpu = mpi.transport == Transport::kMpich && !message.is_contiguous;
        return mpi.takes_managed_for_host(message.use) && !is_packed_on_gpu ? Way::kDirect
                                                                            : Way::kAsHost;
    }
    if (message.memory == Memory::kScattered || !mpi.takes_device_memory(message.use, true) ||
        (message.is_to_self && mpi.is_slow_to_self())) {
        return Way::kHostHop;
    }
    // Nobody maps the origin of a one-sided call, and without IPC a hop saves no copy.
    if (message.is_contiguous &&
        (message.memory == Memory::kEstablished || message.use == Use::kOneSided || !mpi.has_ipc)) {
        return Way::kDirect;
    }
    return message.size <= kSmallMessage ? Way::kHostHop : Way::kDeviceHop;
}

}  // namespace mlc::route
