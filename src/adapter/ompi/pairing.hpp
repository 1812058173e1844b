// Gives host messages to sm, which has fast boxes and a single copy, and GPU messages to smcuda,
// which has IPC and long fragments in pinned memory. Stock ob1 uses only one of the two.
#pragma once

#include <span>

#include "adapter/ompi/abi.hpp"

namespace mlc::adapter::ompi {

struct Pair {
    Transport* sm;
    Transport* smcuda;
    void (*send_pending_packets)(const Route*);  // ob1's
};

// Call it after smcuda has connected to its peers, and before sm does. The two lists correspond,
// and must last until the next call. Returns why it changed nothing, or null.
const char* pair_transports(const Pair& pair, std::span<Process* const> processes,
                            std::span<Endpoint* const> smcuda_endpoints);

// ob1 has the CPU copy a rank's long host message to itself, even into GPU memory. After this it
// sends such a message in fragments.
void keep_self_from_gpu_memory(void* mpi);

// Call it whenever smcuda is polled.
void send_stranded_packets();

// Open MPI starts its transports afresh.
void forget_pairing();

}  // namespace mlc::adapter::ompi
