#include "share/peer.hpp"

#include <poll.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <string_view>
#include <vector>

namespace mlc::test {
namespace {

constexpr int kPatienceMilliseconds = 120'000;

using Bytes = std::array<std::byte, Peer::kMostBytes>;

struct Call {
    Address offset;  // of the thunk from `serve`
    std::size_t output_size;
    alignas(std::max_align_t) Bytes input;
};

void require(bool holds, const char* otherwise) {
    if (!holds) throw std::runtime_error(otherwise);
}

// A peer never reaches main. Its standard input is its socket.
bool serve() noexcept {
    if (std::getenv("MLC_TEST_IS_PEER") == nullptr) return false;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    try {
        for (Call call{}; TEMP_FAILURE_RETRY(read(STDIN_FILENO, &call, sizeof call)) > 0;) {
            alignas(std::max_align_t) Bytes output{};
            const auto thunk = reinterpret_cast<Peer::Thunk>(
                pointer_to(reinterpret_cast<Address>(serve) + call.offset));
            thunk(call.input.data(), output.data());
            require(write(STDIN_FILENO, output.data(), call.output_size) > 0, "the test has gone");
        }
    } catch (const std::exception& error) {
        std::fprintf(stderr, "# in a peer: %s\n", error.what());
        _exit(1);
    }
    std::exit(0);
}

[[maybe_unused]] const bool is_peer = serve();

}  // namespace

Peer::Peer(const std::string& setting) {
    std::array<int, 2> ends{};
    require(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) == 0, "no socket");
    socket_ = Descriptor(ends[0]);
    const Descriptor far(ends[1]);

    std::vector<const char*> variables{"MLC_TEST_IS_PEER=yes"};
    for (char** variable = environ; *variable != nullptr; ++variable) {
        const std::string_view line = *variable;
        if (!setting.starts_with(line.substr(0, line.find('=') + 1)))
            variables.push_back(*variable);
    }
    if (!setting.empty()) variables.push_back(setting.c_str());
    variables.push_back(nullptr);
    const std::array<const char*, 2> arguments{"peer", nullptr};

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, far.get(), STDIN_FILENO);
    const int error =
        posix_spawn(&pid_, "/proc/self/exe", &actions, nullptr,
                    const_cast<char**>(arguments.data()), const_cast<char**>(variables.data()));
    posix_spawn_file_actions_destroy(&actions);
    require(error == 0, "cannot start a peer");
}

void Peer::call(Thunk thunk, const void* input, std::size_t input_size, void* output,
                std::size_t output_size) const {
    Call call{reinterpret_cast<Address>(thunk) - reinterpret_cast<Address>(serve), output_size, {}};
    std::memcpy(call.input.data(), input, input_size);
    require(send(socket_.get(), &call, sizeof call, MSG_NOSIGNAL) > 0, "the peer has died");
    pollfd answer{socket_.get(), POLLIN, 0};
    require(TEMP_FAILURE_RETRY(poll(&answer, 1, kPatienceMilliseconds)) == 1, "the peer hangs");
    require(read(socket_.get(), output, output_size) > 0, "the peer has died");
}

void Peer::stop() const {
    ::kill(pid_, SIGSTOP);
    waitpid(pid_, nullptr, WUNTRACED);
}

void Peer::resume() const { ::kill(pid_, SIGCONT); }

void Peer::kill() {
    if (pid_ <= 0) return;
    ::kill(pid_, SIGKILL);
    reap();
}

int Peer::exit() {
    shutdown(socket_.get(), SHUT_WR);
    return reap();
}

int Peer::reap() {
    int status = -1;
    waitpid(std::exchange(pid_, -1), &status, 0);
    return status;
}

}  // namespace mlc::test
