// The receiving side: it opens the sender's tokens and copies out of them. memlocus keeps the
// mapping of a large buffer that is sent again and again.
#pragma once

#include <vector>

#include "channel.hpp"
#include "protocol.hpp"

namespace transport {

class Receiver {
  public:
    explicit Receiver(Channel channel) : channel_(std::move(channel)) {}

    // Waits for the next message and returns its length. Throws Closed after the last one.
    std::size_t receive(void* buffer, std::size_t capacity) const {
        for (;;) {
            Request request{};
            channel_.read(&request, sizeof request);
            const Reply reply = copy(request, buffer, capacity);
            channel_.write(&reply, sizeof reply);
            if (reply == Reply::kReceived) return request.length;
        }
    }

  private:
    Reply copy(const Request& request, void* buffer, std::size_t capacity) const {
        std::vector<char> staged(request.token ? 0 : request.length);
        channel_.read(staged.data(), staged.size());
        if (request.length > capacity) return Reply::kTooLong;

        const auto copy_from = [&](const void* source) {
            CHECK_CUDA(cuMemcpy, address_of(buffer), address_of(source), request.length);
            check(cuCtxSynchronize(), "cuCtxSynchronize");  // a copy to the device returns early
            return Reply::kReceived;
        };
        if (!request.token) return copy_from(staged.data());
        try {
            return copy_from(memlocus::Mapping(*request.token).data());
        } catch (const memlocus::Error&) {
            return Reply::kCannotOpen;
        }
    }

    Channel channel_;
};

}  // namespace transport
