// Tokens: plain bytes that lead another process to exported memory. They come from outside, so
// nothing in one is believed before `decode` has checked it.
#pragma once

#include <optional>

#include "cuda/abi.hpp"
#include "memlocus.h"
#include "share/stamp.hpp"

namespace mlc::share {

// Whom to ask.
struct Identity {
    Stamp name = 0;      // of its socket, which a later process may take over
    Stamp instance = 0;  // of the process itself

    bool operator==(const Identity&) const = default;
};

enum class Shape : std::uint64_t {
    kAllocation = 1,   // one allocation that legacy IPC accepts
    kReservation = 2,  // a range of addresses with VMM chunks in it
};

// An export, as its importers know it.
struct Source {
    Identity exporter;
    Shape shape = Shape::kAllocation;
    Stamp stamp = 0;  // also the proof that the exporter asks for
    std::uint64_t base = 0;
    std::uint64_t size = 0;

    bool operator==(const Source&) const = default;
};

// A range of an export.
struct Token {
    Source source;
    std::uint64_t offset = 0;
    std::uint64_t length = 0;
    Stamp chunks = 0;  // in a reservation, made from the stamps of the chunks under the range
};

mlc_token_t encode(const Token& token);
std::optional<Token> decode(const mlc_token_t& bytes);

// A whole reservation, in the space of one of the driver's IPC handles.
cuda::IpcHandle encode_as_handle(const Source& source);
std::optional<Source> decode(const cuda::IpcHandle& handle);

}  // namespace mlc::share
