// The values of public handles. The low bits hold the handle's type, so that a handle is never
// valid as another type, and is never zero. The owner of each type chooses the payload above them.
#pragma once

#include <cstdint>
#include <optional>

namespace mlc {

enum class HandleType : unsigned { kSubscription = 1, kRegion, kPool, kMarker };

constexpr unsigned kHandleTypeBits = 3;
constexpr unsigned kHandlePayloadBits = 64 - kHandleTypeBits;

// Drops the bits of `payload` beyond kHandlePayloadBits.
constexpr std::uint64_t make_handle(HandleType type, std::uint64_t payload) {
    return payload << kHandleTypeBits | static_cast<unsigned>(type);
}

// Empty if the handle is of another type.
constexpr std::optional<std::uint64_t> handle_payload(HandleType type, std::uint64_t handle) {
    const std::uint64_t payload = handle >> kHandleTypeBits;
    return make_handle(type, payload) == handle ? std::optional(payload) : std::nullopt;
}

}  // namespace mlc
