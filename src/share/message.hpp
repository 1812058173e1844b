// What passes between an importer and an exporter. Every message has one size, so no length in one
// is ever used to read another.
#pragma once

#include <optional>
#include <span>

#include "cuda/abi.hpp"
#include "share/stamp.hpp"

namespace mlc::share {

enum class Type : std::uint32_t {
    // From the exporter.
    kHello = 1,    // carries its board
    kChanged = 2,  // something on the board has ended; no other follows before kSeen
    kPiece = 3,    // answers kFetch; carries a chunk's descriptor, or has a legacy `handle`
    kRefused = 4,  // answers kFetch
    // From the importer.
    kSeen = 5,
    kFetch = 6,  // the piece at `address`; the proof is the `stamp` of the piece at `base`
};

enum class Refusal : std::uint32_t { kUnknown, kExportFailed };

struct Message {
    static constexpr std::uint64_t kMagic = 0x3267736d636c6d00;  // "\0mlcmsg2"

    std::uint64_t magic = kMagic;
    Type type{};
    Refusal refusal{};
    std::uint64_t serial = 0;  // of a request, and repeated in its answer
    Stamp stamp = 0;
    std::uint64_t base = 0;  // addresses are the exporter's
    std::uint64_t address = 0;
    std::uint64_t length = 0;
    cuda::IpcHandle handle{};
};

enum class Role { kImporter, kExporter };

// Nothing if a process in the role of `sender` may not send this.
std::optional<Message> parse(std::span<const std::byte> bytes, bool has_descriptor, Role sender);

}  // namespace mlc::share
