#pragma once

#include "base/range.hpp"
#include "share/channel.hpp"

namespace mlc::share {

// Asks the exporter for the piece at one of its addresses, and believes the answer only if it fits
// what the token says.
inline Error fetch(LinkId link, const Source& source, Address address, Milliseconds limit,
                   Answer& answer) MLC_EXCLUDES(lock) {
    const Message request{
        .type = Type::kFetch, .stamp = source.stamp, .base = source.base, .address = address};
    if (const Error error = ask(link, request, limit, answer)) return error;

    const Message& piece = answer.message;
    if (piece.type == Type::kRefused) {
        if (Refusal{piece.detail} == Refusal::kUnknown) return kRevoked;
        return {MLC_ERR_DRIVER,
                "its exporter cannot export a chunk, and may have no descriptor left"};
    }
    const Range whole = Range::at(source.base, source.size);
    const Range range = Range::at(piece.address, piece.length);
    const bool fits = source.shape == Shape::kAllocation
                          ? range == whole && piece.stamp == source.stamp
                          : answer.descriptor && whole.contains(range) &&
                                (address == kAnyAddress || range.contains(address));
    return fits ? Error{} : Error{MLC_ERR_INVALID_ARGUMENT, "its exporter describes other memory"};
}

}  // namespace mlc::share
