// The input is read as a message and as a token. No fuzzer finds a checksum, so it is also read as
// the contents of a token, and sealed.
#include <algorithm>
#include <cstring>

#include "fuzz/fuzz.hpp"
#include "share/message.hpp"
#include "share/token.hpp"

namespace mlc::fuzz {
namespace {

using share::Message, share::Role, share::Token, share::Type;
using Bytes = std::span<const std::byte>;

template <class Plain>
Plain read_as(Bytes bytes) {
    Plain plain{};
    std::ranges::copy(bytes.first(std::min(bytes.size(), sizeof plain)),
                      reinterpret_cast<std::byte*>(&plain));
    return plain;
}

template <class Plain>
bool same_bytes(const Plain& one, const Plain& other) {
    return std::memcmp(&one, &other, sizeof one) == 0;
}

void check_message(Bytes bytes, bool has_descriptor) {
    const auto from_importer = share::parse(bytes, has_descriptor, Role::kImporter);
    const auto from_exporter = share::parse(bytes, has_descriptor, Role::kExporter);
    require(!from_importer || !from_exporter, "a message goes in one direction");
    if (!from_importer && !from_exporter) return;
    const Message message = from_importer ? *from_importer : *from_exporter;
    require(bytes.size() == sizeof message && same_bytes(message, read_as<Message>(bytes)),
            "a message is all of its bytes");
    require(message.type >= Type::kHello && message.type <= Type::kFetch, "its type is known");
    if (message.type == Type::kPiece) {
        require(message.length != 0 && message.length <= ~message.address, "a piece is a range");
    } else {
        require(has_descriptor == (message.type == Type::kHello), "no descriptor is unexpected");
    }
}

void check_token(const mlc_token_t& bytes) {
    const std::optional<Token> token = share::decode(bytes);
    if (!token) return;
    const share::ExportedMemory& memory = token->memory;
    require(memory.base != 0 && memory.size <= ~memory.base, "its memory is a range");
    require(share::is_stamp(memory.first_piece), "its stamp can be on a board");
    require(token->length != 0 && token->length <= memory.size &&
                token->offset <= memory.size - token->length,
            "a token lies in its memory");
    require(same_bytes(share::encode(*token), bytes), "a token has one encoding");
}

void check(Bytes bytes) {
    for (const bool has_descriptor : {false, true}) check_message(bytes, has_descriptor);
    check_token(read_as<mlc_token_t>(bytes));
    check_token(share::encode(read_as<Token>(bytes)));
}

}  // namespace
}  // namespace mlc::fuzz

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    mlc::fuzz::check(std::as_bytes(std::span(data, size)));
    return 0;
}
