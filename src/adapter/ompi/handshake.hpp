// Two ranks use IPC once smcuda's handshake has compared their devices. smcuda shakes hands at the
// first message, and gives up for good if either rank has no context yet. So a rank neither asks
// nor answers until it has a device; then it does both at once, with every peer.
#pragma once

#include <span>

#include "adapter/ompi/abi.hpp"

namespace mlc::adapter::ompi {

struct Handshake {
    Transport* smcuda;
    Receiver* receiver;  // of smcuda's control messages
    int* enabled;        // btl_smcuda_use_cuda_ipc
};

// `peers` are all smcuda's endpoints, and must last until the next call. False, with nothing
// changed, if memory is short.
[[nodiscard]] bool postpone_handshakes(const Handshake& handshake,
                                       std::span<Endpoint* const> peers);

// Call it wherever smcuda may send.
void shake_hands_if_ready();

}  // namespace mlc::adapter::ompi
