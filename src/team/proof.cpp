// The proof is the name of a socket in the abstract namespace. It ends with its process, and leaves
// nothing in the file system. Nothing is ever sent to it.
#include "team/proof.hpp"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "base/descriptor.hpp"
#include "share/stamp.hpp"

namespace mlc::team {
namespace {

using share::Stamp;

constinit Stamp job = 0;
constinit int asking_socket = -1;  // made early, since a rank that could not ask would differ

// A job's server on this node is the one that made the socket pair.
Stamp pmi_job(const char* descriptor) {
    ucred server{};
    socklen_t size = sizeof server;
    struct stat pid_namespace {};
    const bool is_known = getsockopt(static_cast<int>(std::strtol(descriptor, nullptr, 10)),
                                     SOL_SOCKET, SO_PEERCRED, &server, &size) == 0 &&
                          server.pid != 0 && stat("/proc/self/ns/pid", &pid_namespace) == 0;
    const char* const spawned = std::getenv("PMI_SPAWNED");
    if (!is_known || (spawned != nullptr && std::strcmp(spawned, "0") != 0)) return 0;
    return share::stamp_of_object(server.pid, pid_namespace.st_ino);
}

Stamp pmix_job() {
    Stamp stamp = 0;
    for (const char* name : {"PMIX_NAMESPACE", "PMIX_SERVER_URI2"}) {
        const char* const value = std::getenv(name);
        if (value == nullptr) return 0;
        stamp = share::stamp_of(std::as_bytes(std::span(value, std::strlen(value))), stamp);
    }
    return stamp;
}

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
    const char* const pmi = launcher == Launcher::kPmiOrPmix ? std::getenv("PMI_FD") : nullptr;
    const char* const rank = std::getenv(pmi != nullptr ? "PMI_RANK" : "PMIX_RANK");
    if (asking_socket >= 0 || rank == nullptr) return;
    job = pmi != nullptr ? pmi_job(pmi) : pmix_job();
    if (job == 0) return;
    Descriptor named(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    Descriptor asking(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    if (!named || !asking) return;
    // The others will find the name, whoever holds it.
    if (!use_name(SYS_bind, named.get(), std::strtol(rank, nullptr, 10)) && errno != EADDRINUSE)
        return;
    named.release();
    asking_socket = asking.release();
}

bool has_proof(int rank) {
    const os::KeepErrno keep_errno;
    return asking_socket >= 0 && use_name(SYS_connect, asking_socket, rank);
}

}  // namespace mlc::team
