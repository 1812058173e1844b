// The keeper is a detached process that serves the ranks of one job that see the same GPUs. It
// starts their daemon, and ends it after the last of them.
//
// A rank connects to its socket, and gets one message: the daemon's directory, which starts with a
// slash; a problem to print; or an empty text, which means to go on quietly without MPS.
#pragma once

#include <cstdint>

#include "base/descriptor.hpp"
#include "tools/mps/gpus.hpp"

namespace mlc::tools::mps {

struct Group {
    std::uint64_t job;
    long ranks_on_node;  // whichever GPUs they see; 0 if no launcher says
    Gpus gpus;
    Clock::duration time_to_start;  // the most that the daemon and its server may take
};

// Sockets in the abstract namespace: only one process can take a name, and it ends with its holder.
Descriptor listen_at(std::uint64_t name);
Descriptor connect_to(std::uint64_t name);

// The process at the other end, if it is this user's; or 0.
pid_t trusted_peer(int socket);

void keep(Descriptor listener, const Group& group);

}  // namespace mlc::tools::mps
