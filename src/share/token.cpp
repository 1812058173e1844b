#include "share/token.hpp"

#include <cstring>
#include <type_traits>

namespace mlc::share {
namespace {

constexpr std::uint64_t kMagic = 0x316b6f74636c6d00;  // "\0mlctok1"; the digit is the version
constexpr std::uint64_t kAddressLimit = std::uint64_t{1} << 57;

// The checksum refuses a token that was damaged or altered. Zeros fill the rest of the bytes.
template <class Contents>
struct Sealed {
    std::uint64_t magic;
    Contents contents;
    Stamp checksum;
};

template <class Bytes, class Contents>
Bytes seal(const Contents& contents) {
    static_assert(std::has_unique_object_representations_v<Sealed<Contents>>);
    static_assert(sizeof(Sealed<Contents>) <= sizeof(Bytes));
    const Sealed<Contents> sealed{kMagic, contents, stamp_of_object(contents)};
    Bytes bytes{};
    std::memcpy(&bytes, &sealed, sizeof sealed);
    return bytes;
}

template <class Contents, class Bytes>
std::optional<Contents> unseal(const Bytes& bytes) {
    Sealed<Contents> sealed{};
    std::memcpy(static_cast<void*>(&sealed), &bytes, sizeof sealed);
    const auto again = seal<Bytes>(sealed.contents);
    if (std::memcmp(&again, &bytes, sizeof bytes) != 0) return std::nullopt;
    return sealed.contents;
}

bool is_sane(const Source& source) {
    return (source.shape == Shape::kAllocation || source.shape == Shape::kReservation) &&
           source.exporter.instance != 0 && source.stamp != 0 && source.stamp % 2 == 0 &&
           source.base != 0 && source.base < kAddressLimit && source.size != 0 &&
           source.size < kAddressLimit;
}

}  // namespace

mlc_token_t encode(const Token& token) { return seal<mlc_token_t>(token); }

std::optional<Token> decode(const mlc_token_t& bytes) {
    const std::optional<Token> token = unseal<Token>(bytes);
    const bool sane = token && is_sane(token->source) && token->offset < token->source.size &&
                      token->length != 0 && token->length <= token->source.size - token->offset;
    return sane ? token : std::nullopt;
}

cuda::IpcHandle encode_as_handle(const Source& source) { return seal<cuda::IpcHandle>(source); }

std::optional<Source> decode(const cuda::IpcHandle& handle) {
    const std::optional<Source> source = unseal<Source>(handle);
    const bool sane = source && is_sane(*source) && source->shape == Shape::kReservation;
    return sane ? source : std::nullopt;
}

}  // namespace mlc::share
