// NVIDIA's Multi-Process Service, under which the processes on a GPU do not take turns.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "base/descriptor.hpp"

namespace mlc::stack {

constexpr const char* kMpsDirectoryVariable = "CUDA_MPS_PIPE_DIRECTORY";

// Whether a control daemon is running for this directory. The daemon's socket takes no datagrams,
// so it notices nothing; but the refusal differs from that of a file that a dead one has left.
inline bool has_mps_daemon(const char* directory) {
    const os::KeepErrno keep_errno;
    sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
    const std::size_t length =
        std::snprintf(address.sun_path, sizeof address.sun_path, "%s/control", directory);
    const Descriptor asking(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    return length < sizeof address.sun_path &&
           syscall(SYS_connect, asking.get(), &address, sizeof address) != 0 && errno == EPROTOTYPE;
}

// The same, for the directory in which this process's driver looks.
inline bool has_mps_daemon() {
    const char* const directory = std::getenv(kMpsDirectoryVariable);
    return has_mps_daemon(directory != nullptr ? directory : "/tmp/nvidia-mps");
}

}  // namespace mlc::stack
