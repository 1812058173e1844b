// One end of a UNIX socket. Any way to carry bytes would do.
#pragma once

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>
#include <utility>

namespace transport {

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

    Channel(Channel&& other) noexcept : socket_(std::exchange(other.socket_, -1)) {}
    ~Channel() { close(); }

    void close() {
        if (socket_ >= 0) ::close(std::exchange(socket_, -1));
    }

    void write(const void* data, std::size_t length) const {
        move_all(send, static_cast<const char*>(data), length);
    }
    void read(void* data, std::size_t length) const {
        move_all(recv, static_cast<char*>(data), length);
    }

  private:
    explicit Channel(int socket) : socket_(socket) {}

    template <class Call, class Byte>
    void move_all(Call call, Byte* next, std::size_t length) const {
        for (Byte* const end = next + length; next != end;) {
            const ssize_t moved = TEMP_FAILURE_RETRY(call(socket_, next, end - next, MSG_NOSIGNAL));
            if (moved == 0 || (moved < 0 && (errno == EPIPE || errno == ECONNRESET)))
                throw Closed();
            if (moved < 0) fail("socket");
            next += moved;
        }
    }

    [[noreturn]] static void fail(const char* call) {
        throw std::system_error(errno, std::generic_category(), call);
    }

    int socket_;
};

}  // namespace transport
