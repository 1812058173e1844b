// The sending side: it sends a token where memlocus can make one, and the bytes otherwise.
#pragma once

#include <vector>

#include "channel.hpp"
#include "protocol.hpp"

namespace transport {

enum class Path { kShared, kStaged };

class Sender {
  public:
    explicit Sender(Channel channel) : channel_(std::move(channel)) {}

    // Returns once the receiver has the data.
    Path send(const void* data, std::size_t length) const {
        memlocus::Marker::of_context().wait();  // any stream may still be writing the buffer
        mlc_token_t token{};
        if (mlc_share_export(data, length, &token) == MLC_OK && deliver({length, token}, {})) {
            return Path::kShared;
        }
        std::vector<char> bytes(length);
        CHECK_CUDA(cuMemcpy, address_of(bytes.data()), address_of(data), length);
        deliver({length, std::nullopt}, bytes);
        return Path::kStaged;
    }

  private:
    // False if the receiver cannot open the token: from another container, say.
    bool deliver(const Request& request, const std::vector<char>& bytes) const {
        Reply reply{};
        channel_.write(&request, sizeof request);
        channel_.write(bytes.data(), bytes.size());
        channel_.read(&reply, sizeof reply);
        if (reply == Reply::kTooLong) throw Error("the receiver's buffer is too short");
        return reply == Reply::kReceived;
    }

    memlocus::Library library_;
    Channel channel_;
};

}  // namespace transport
