#include "tools/mps/keeper.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "tools/mps/daemon.hpp"

namespace mlc::tools::mps {
namespace {

using namespace std::chrono_literals;

constexpr long kPidfdOpen = 434;     // the system call, which old headers lack
constexpr long kClientsPerGpu = 48;  // the server refuses more
constexpr auto kTimeToGather = 1s;
constexpr auto kTimeForLateRanks = 5s;

// `call` is SYS_bind or SYS_connect.
Descriptor named_socket(long call, std::uint64_t name) {
    sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
    std::snprintf(&address.sun_path[1], sizeof address.sun_path - 1,
                  "memlocus-mps-" PACKAGE_VERSION ".%u.%016" PRIx64, geteuid(), name);
    Descriptor named(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    if (syscall(call, named.get(), &address, sizeof address) != 0) return {};
    return named;
}

Descriptor watch(pid_t process) { return Descriptor(syscall(kPidfdOpen, process, 0)); }

bool has_ended(const Descriptor& process) {
    pollfd event{.fd = process.get(), .events = POLLIN, .revents = 0};
    return poll(&event, 1, 0) > 0;
}

// Under Slurm, a rank may be unable to open the GPUs of the others.
long gpus_on_node(const Group& group) {
    if (std::getenv(kVisibleDevices) == nullptr) return group.gpus.count();
    const char* const granted = std::getenv("SLURM_GPUS_ON_NODE");
    return granted != nullptr ? std::strtol(granted, nullptr, 10) : all_gpus().count();
}

class Keeper {
  public:
    Keeper(Descriptor listener, const Group& group)
        : group_(group), listener_(std::move(listener)) {}

    void run() {
        admit();
        if (do_ranks_share()) start();
        do {
            answer();
            wait(ranks_.empty() ? 20ms : -1ms);
        } while (!ranks_.empty() || !waiting_.empty() || is_rank_expected());
        listener_ = {};  // a rank that comes now starts another keeper
    }

  private:
    void admit() {
        while (Descriptor socket{accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
            const pid_t peer = trusted_peer(socket.get());
            if (peer == 0) continue;
            if (Descriptor rank = watch(peer)) ranks_.push_back(std::move(rank));
            waiting_.push_back(std::move(socket));
            arrivals_++;
            last_arrival_ = Clock::now();
        }
    }

    // Until a rank comes or ends.
    void wait(std::chrono::milliseconds limit) {
        std::vector<pollfd> events{{listener_.get(), POLLIN, 0}};
        for (const Descriptor& rank : ranks_) events.push_back({rank.get(), POLLIN, 0});
        poll(events.data(), events.size(), static_cast<int>(limit.count()));
        std::erase_if(ranks_, has_ended);
        admit();
    }

    // Where the node has a GPU for each rank, only the ranks that come here can show it.
    bool do_ranks_share() {
        const auto is_crowded = [&] {
            admit();
            return arrivals_ > group_.gpus.count();
        };
        const Clock::time_point deadline = Clock::now() + kTimeToGather;
        return group_.ranks_on_node == 0 || is_crowded() ||
               group_.ranks_on_node > gpus_on_node(group_) || wait_until(deadline, is_crowded);
    }

    void start() {
        problem_ = watch(getpid()) ? daemon_.start(group_.gpus, Clock::now() + group_.time_to_start)
                                   : "this kernel has no pidfd_open, which came with Linux 5.3";
        if (problem_.empty()) return;
        last_arrival_ = Clock::now();
        right_to_complain_ = listen_at(group_.job);  // the job may have other keepers here
        problem_ =
            right_to_complain_ ? "MPS cannot start, so the job runs without it: " + problem_ : "";
    }

    void answer() {
        long clients = std::ssize(ranks_) - std::ssize(waiting_);
        for (const Descriptor& socket : waiting_) {
            const bool has_room = clients++ < kClientsPerGpu * group_.gpus.count();
            send_text(socket.get(), !problem_.empty() ? std::exchange(problem_, "")
                                    : has_room        ? daemon_.directory()
                                                      : "");
        }
        waiting_.clear();
    }

    // After a failure, a slow rank should not try again and repeat the message.
    bool is_rank_expected() const {
        return right_to_complain_ && arrivals_ < group_.ranks_on_node &&
               Clock::now() < last_arrival_ + kTimeForLateRanks;
    }

    const Group& group_;
    Descriptor listener_;
    Descriptor right_to_complain_;
    Daemon daemon_;
    std::string problem_;              // until a rank has been told
    std::vector<Descriptor> ranks_;    // a pidfd for each that is alive
    std::vector<Descriptor> waiting_;  // a socket for each that has no answer yet
    long arrivals_ = 0;
    Clock::time_point last_arrival_;
};

}  // namespace

Descriptor listen_at(std::uint64_t name) {
    Descriptor listener = named_socket(SYS_bind, name);
    if (listen(listener.get(), SOMAXCONN) != 0) return {};
    return listener;
}

Descriptor connect_to(std::uint64_t name) { return named_socket(SYS_connect, name); }

pid_t trusted_peer(int socket) {
    ucred peer{};
    socklen_t size = sizeof peer;
    const bool is_known = getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0;
    return is_known && peer.uid == geteuid() ? peer.pid : 0;
}

void keep(Descriptor listener, const Group& group) {
    prctl(PR_SET_NAME, "memlocus-mps");
    Keeper(std::move(listener), group).run();
}

}  // namespace mlc::tools::mps
