// One end of a UNIX socket, which carries bytes and file descriptors.
#pragma once

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <system_error>
#include <utility>

namespace transport {

class Descriptor {
  public:
    Descriptor() = default;
    explicit Descriptor(int fd) : fd_(fd) {}
    Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
    Descriptor& operator=(Descriptor&& other) noexcept {
        std::swap(fd_, other.fd_);
        return *this;
    }
    ~Descriptor() {
        if (fd_ >= 0) close(fd_);
    }

    int get() const { return fd_; }

  private:
    int fd_ = -1;
};

// The peer has closed its end, or died.
struct Closed : std::runtime_error {
    Closed() : std::runtime_error("the peer has gone") {}
};

class Channel {
  public:
    static std::array<Channel, 2> pair() {
        int ends[2];
        if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) fail("socketpair");
        return {Channel(ends[0]), Channel(ends[1])};
    }

    void close() { socket_ = {}; }

    // The descriptor, if any, travels with the first byte.
    void write(const void* data, std::size_t length, int fd = -1) const {
        for (Packet packet(const_cast<void*>(data), length); packet.rest.iov_len > 0; fd = -1) {
            packet.header.msg_controllen = fd < 0 ? 0 : sizeof packet.control;
            if (cmsghdr* rights = CMSG_FIRSTHDR(&packet.header)) {
                *rights = {CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS};
                std::memcpy(CMSG_DATA(rights), &fd, sizeof fd);
            }
            packet.advance(
                TEMP_FAILURE_RETRY(sendmsg(socket_.get(), &packet.header, MSG_NOSIGNAL)));
        }
    }

    Descriptor read(void* data, std::size_t length) const {
        Descriptor received;
        for (Packet packet(data, length); packet.rest.iov_len > 0;) {
            packet.header.msg_controllen = sizeof packet.control;
            packet.advance(
                TEMP_FAILURE_RETRY(recvmsg(socket_.get(), &packet.header, MSG_CMSG_CLOEXEC)));
            if (cmsghdr* rights = CMSG_FIRSTHDR(&packet.header)) {
                int fd = -1;
                std::memcpy(&fd, CMSG_DATA(rights), sizeof fd);
                received = Descriptor(fd);
            }
        }
        return received;
    }

  private:
    struct Packet {
        Packet(void* data, std::size_t length) : rest{data, length} {
            header.msg_iov = &rest;
            header.msg_iovlen = 1;
            header.msg_control = control;
        }

        void advance(ssize_t moved) {
            if (moved == 0 || (moved < 0 && (errno == EPIPE || errno == ECONNRESET)))
                throw Closed();
            if (moved < 0) fail("socket");
            rest = {static_cast<char*>(rest.iov_base) + moved, rest.iov_len - moved};
        }

        iovec rest;
        msghdr header{};
        alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))]{};
    };

    explicit Channel(int socket) : socket_(socket) {}

    [[noreturn]] static void fail(const char* call) {
        throw std::system_error(errno, std::generic_category(), call);
    }

    Descriptor socket_;
};

}  // namespace transport
