// Unix sockets in the abstract namespace, which leave nothing in the file system. That namespace
// has no permissions, so each end checks the other's user. No call blocks or is a cancellation
// point. A failure leaves its cause in errno.
#pragma once

#include "base/descriptor.hpp"
#include "share/message.hpp"

namespace mlc::share::socket {

Descriptor listen(Stamp name);

// EACCES if the other end belongs to another user.
Descriptor connect(Stamp name);
Descriptor accept(int listener);

[[nodiscard]] bool send(int socket, const Message& message, int descriptor = -1);

struct Received {
    enum class Outcome { kMessage, kNothingYet, kClosed, kMalformed } outcome;
    Message message{};
    Descriptor descriptor{};
    bool descriptor_was_lost = false;  // this process had no room for it
};

Received receive(int socket, Role sender);

}  // namespace mlc::share::socket
