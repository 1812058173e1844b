// The proof is the name of a socket in the abstract namespace. It ends with its process, and leaves
// nothing in the file system. Nothing is ever sent to it.
#include "team/proof.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <cinttypes>
#include <cstdio>

#include "base/descriptor.hpp"

namespace mlc::team {
namespace {

constinit std::uint64_t job = 0;
constinit int asking_socket = -1;  // made early, since a rank that could not ask would differ

// `call` is SYS_bind or SYS_connect.
bool use_name(long call, int socket, long rank) {
    sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
    const int length =
        std::snprintf(&address.sun_path[1], sizeof address.sun_path - 1,
                      "memlocus-" PACKAGE_VERSION ".%u.%016" PRIx64 ".%ld", geteuid(), job, rank);
    return syscall(call, socket, &address, offsetof(sockaddr_un, sun_path) + 1 + length) == 0;
}

}  // namespace

void publish_proof(Launcher launcher) {
    const os::KeepErrno keep_errno;
    if (asking_socket >= 0) return;
    const std::optional<stack::Job> found = stack::this_job(launcher);
    if (!found) return;
    job = found->id;
    Descriptor named(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    Descriptor asking(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    if (!named || !asking) return;
    // The others will find the name, whoever holds it.
    if (!use_name(SYS_bind, named.get(), found->rank) && errno != EADDRINUSE) return;
    named.release();
    asking_socket = asking.release();
}

bool has_proof(int rank) {
    const os::KeepErrno keep_errno;
    return asking_socket >= 0 && use_name(SYS_connect, asking_socket, rank);
}

}  // namespace mlc::team
