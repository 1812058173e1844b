#include "share/token.hpp"

#include <cstring>
#include <type_traits>

namespace mlc::share {
namespace {

constexpr std::uint64_t kMagic = 0x326b6f74636c6d00;  // "\0mlctok2"; the digit is the version
constexpr std::uint64_t kAddressLimit = std::uint64_t{1} << 57;

// The checksum refuses a token that was damaged or altered. Zeros fill the rest of the bytes.
struct Sealed {
    std::uint64_t magic;
    Token token;
    Stamp checksum;
};
static_assert(std::has_unique_object_representations_v<Sealed>);
static_assert(sizeof(Sealed) <= sizeof(mlc_token_t));

bool is_sane(const Token& token) {
    const ExportedMemory& memory = token.memory;
    return (memory.backing == Backing::kAllocation || memory.backing == Backing::kChunks) &&
           is_stamp(memory.exporter) && is_stamp(memory.first_piece) && memory.base != 0 &&
           memory.base < kAddressLimit && memory.size < kAddressLimit &&
           token.offset < memory.size && token.length != 0 &&
           token.length <= memory.size - token.offset;
}

}  // namespace

mlc_token_t encode(const Token& token) {
    const Sealed sealed{kMagic, token, stamp_of_object(token)};
    mlc_token_t bytes{};
    std::memcpy(&bytes, &sealed, sizeof sealed);
    return bytes;
}

std::optional<Token> decode(const mlc_token_t& bytes) {
    Sealed sealed{};
    std::memcpy(static_cast<void*>(&sealed), &bytes, sizeof sealed);
    const mlc_token_t again = encode(sealed.token);
    const bool is_whole = std::memcmp(&again, &bytes, sizeof bytes) == 0;
    return is_whole && is_sane(sealed.token) ? std::optional(sealed.token) : std::nullopt;
}

}  // namespace mlc::share
