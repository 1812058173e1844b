// Tokens: plain bytes that lead another process to exported memory. They come from outside, so
// nothing in one is believed before `decode` has checked it.
#pragma once

#include <optional>

#include "base/range.hpp"
#include "memlocus.h"
#include "share/stamp.hpp"

namespace mlc::share {

enum class Backing : std::uint64_t {
    kAllocation = 1,  // one allocation that legacy IPC accepts
    kChunks = 2,      // VMM chunks that lie side by side in one reservation
};

// The whole pieces under an exported range, which an importer maps as one. A piece is an allocation
// or a chunk.
struct ExportedMemory {
    Stamp exporter = 0;  // the name of its socket
    Backing backing = Backing::kAllocation;
    Stamp first_piece = 0;  // also the proof that the exporter asks for
    Stamp all_pieces = 0;   // made from their stamps, in order
    std::uint64_t base = 0;
    std::uint64_t size = 0;

    Range range() const { return Range::at(base, size); }
    bool operator==(const ExportedMemory&) const = default;
};

struct Token {
    ExportedMemory memory;
    std::uint64_t offset = 0;
    std::uint64_t length = 0;
};

mlc_token_t encode(const Token& token);
std::optional<Token> decode(const mlc_token_t& bytes);

}  // namespace mlc::share
