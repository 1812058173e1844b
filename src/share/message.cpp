#include "share/message.hpp"

#include <cstring>

namespace mlc::share {
namespace {

bool exporter_may_send(const Message& message, bool has_descriptor) {
    switch (message.type) {
        case Type::kHello: return has_descriptor;
        case Type::kChanged: return !has_descriptor;
        case Type::kPiece:
            return is_stamp(message.stamp) && message.address + message.length > message.address;
        case Type::kRefused: return !has_descriptor && message.refusal <= Refusal::kExportFailed;
        default: return false;
    }
}

bool importer_may_send(const Message& message, bool has_descriptor) {
    return !has_descriptor && (message.type == Type::kSeen ||
                               (message.type == Type::kFetch && is_stamp(message.stamp)));
}

}  // namespace

std::optional<Message> parse(std::span<const std::byte> bytes, bool has_descriptor, Role sender) {
    Message message;
    if (bytes.size() != sizeof message) return std::nullopt;
    std::memcpy(static_cast<void*>(&message), bytes.data(), sizeof message);
    const auto may_send = sender == Role::kExporter ? exporter_may_send : importer_may_send;
    if (message.magic != Message::kMagic || !may_send(message, has_descriptor)) return std::nullopt;
    return message;
}

}  // namespace mlc::share
