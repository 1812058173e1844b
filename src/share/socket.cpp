#include "share/socket.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cinttypes>
#include <cstdio>
#include <cstring>

namespace mlc::share::socket {
namespace {

constexpr int kFlags = SOCK_CLOEXEC | SOCK_NONBLOCK;

// Makes a socket, and binds or connects it as `call` says.
Descriptor open(Stamp name, long call) {
    sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
    const int length = std::snprintf(&address.sun_path[1], sizeof address.sun_path - 1,
                                     "memlocus-2.%u.%016" PRIx64, geteuid(), name);
    const std::size_t size = offsetof(sockaddr_un, sun_path) + 1 + length;
    Descriptor socket(syscall(SYS_socket, AF_UNIX, SOCK_SEQPACKET | kFlags, 0));
    if (!socket || syscall(call, socket.get(), &address, size) != 0) return {};
    return socket;
}

Descriptor if_same_user(Descriptor socket) {
    ucred peer{};
    socklen_t size = sizeof peer;
    if (!socket || getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return {};
    if (peer.uid == geteuid()) return socket;
    errno = EACCES;
    return {};
}

// Alignment leaves room for a second descriptor, which only a malformed message has.
struct alignas(cmsghdr) Control {
    std::array<std::byte, CMSG_SPACE(sizeof(int))> bytes{};
};

// Owns all that arrived, keeps the first, and returns how many there were.
std::size_t take_descriptors(const msghdr& header, Descriptor& first) {
    const cmsghdr* const control = CMSG_FIRSTHDR(&header);
    if (control == nullptr || control->cmsg_level != SOL_SOCKET ||
        control->cmsg_type != SCM_RIGHTS) {
        return 0;
    }
    const std::size_t count = (control->cmsg_len - CMSG_LEN(0)) / sizeof(int);
    for (std::size_t index = count; index-- > 0;) {
        int number = -1;
        std::memcpy(&number, CMSG_DATA(control) + index * sizeof number, sizeof number);
        first = Descriptor(number);
    }
    return count;
}

}  // namespace

Descriptor listen(Stamp name) {
    Descriptor socket = open(name, SYS_bind);
    if (!socket || ::listen(socket.get(), SOMAXCONN) != 0) return {};
    return socket;
}

Descriptor connect(Stamp name) { return if_same_user(open(name, SYS_connect)); }

Descriptor accept(int listener) {
    return if_same_user(Descriptor(syscall(SYS_accept4, listener, nullptr, nullptr, kFlags)));
}

bool send(int socket, const Message& message, int descriptor) {
    iovec body{const_cast<Message*>(&message), sizeof message};
    msghdr header{};
    header.msg_iov = &body;
    header.msg_iovlen = 1;
    Control control;
    if (descriptor >= 0) {
        header.msg_control = &control;
        header.msg_controllen = sizeof control;
        cmsghdr* const rights = CMSG_FIRSTHDR(&header);
        rights->cmsg_len = CMSG_LEN(sizeof descriptor);
        rights->cmsg_level = SOL_SOCKET;
        rights->cmsg_type = SCM_RIGHTS;
        std::memcpy(CMSG_DATA(rights), &descriptor, sizeof descriptor);
    }
    return syscall(SYS_sendmsg, socket, &header, MSG_NOSIGNAL) == sizeof message;
}

Received receive(int socket, Role sender) {
    using enum Received::Outcome;
    std::array<std::byte, sizeof(Message) + 1>
        bytes{};  // the extra byte shows one that is too long
    iovec body{bytes.data(), bytes.size()};
    Control control;
    msghdr header{};
    header.msg_iov = &body;
    header.msg_iovlen = 1;
    header.msg_control = &control;
    header.msg_controllen = sizeof control;
    const long size = syscall(SYS_recvmsg, socket, &header, MSG_CMSG_CLOEXEC);
    if (size < 0) return {errno == EAGAIN || errno == EINTR ? kNothingYet : kClosed};

    Received received{size == 0 ? kClosed : kMalformed};
    const std::size_t count = take_descriptors(header, received.descriptor);
    received.descriptor_was_lost = count == 0 && (header.msg_flags & MSG_CTRUNC) != 0;
    const std::optional<Message> message =
        parse(std::span(bytes).first(size), count != 0 || received.descriptor_was_lost, sender);
    if (message && count <= 1) {
        received.outcome = kMessage;
        received.message = *message;
    }
    return received;
}

}  // namespace mlc::share::socket
