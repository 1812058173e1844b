// The proof is the name of a socket in the abstract namespace. It ends with its process, and leaves
// nothing in the file system. Nothing is ever sent to it.
#include "team/proof.hpp"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <cinttypes>
#include <cstdio>
#include <cstdlib>

#include "base/descriptor.hpp"
#include "base/digest.hpp"
#include "base/text.hpp"

namespace mlc::team {
namespace {

constinit std::uint64_t job = 0;
constinit std::uint64_t view = 0;
constinit int asking_socket = -1;  // made early, since a rank that could not ask would differ

// `call` is SYS_bind or SYS_connect.
bool use_name(long call, int socket, std::uint64_t group, long member) {
    sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
    const int length = std::snprintf(&address.sun_path[1], sizeof address.sun_path - 1,
                                     "memlocus-" PACKAGE_VERSION ".%u.%016" PRIx64 ".%ld",
                                     geteuid(), group, member);
    return syscall(call, socket, &address, offsetof(sockaddr_un, sun_path) + 1 + length) == 0;
}

// A digest of what may hide another rank's GPU from this one: the variable, a cgroup, a container.
std::uint64_t view_of_gpus() {
    constexpr int kMostGpus = 16;
    const char* const visible = std::getenv("CUDA_VISIBLE_DEVICES");
    std::uint64_t sum = digest(visible != nullptr ? visible : "all", job);
    for (int gpu = 0; gpu < kMostGpus; ++gpu)
        sum = mix_bits(sum + access(Text::format("/dev/nvidia%d", gpu).c_str(), R_OK));
    for (const char* path : {"/proc/self/ns/pid", "/proc/self/ns/ipc"}) {
        if (struct stat space{}; stat(path, &space) == 0) sum = mix_bits(sum + space.st_ino);
    }
    return sum;
}

// Ranks with the same view take its numbers in turn, so the highest tells how many they are.
void publish_view() {
    view = view_of_gpus();
    Descriptor named(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    for (long number = 1, count = stack::ranks_on_node(); number <= count; ++number) {
        if (use_name(SYS_bind, named.get(), view, number)) return void(named.release());
    }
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
    if (!use_name(SYS_bind, named.get(), job, found->rank) && errno != EADDRINUSE) return;
    named.release();
    asking_socket = asking.release();
    publish_view();
}

bool has_proof(int rank) {
    const os::KeepErrno keep_errno;
    return asking_socket >= 0 && use_name(SYS_connect, asking_socket, job, rank);
}

bool may_gpus_be_hidden() {
    const os::KeepErrno keep_errno;
    const long count = stack::ranks_on_node();
    return count > 1 &&
           (view != view_of_gpus() || !use_name(SYS_connect, asking_socket, view, count));
}

}  // namespace mlc::team
