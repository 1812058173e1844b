// The program's VMM reservations, and whether a peer could be given all of each. A transport asks
// about one address, and then sends from anywhere in what it was told is the allocation.
#pragma once

#include <optional>
#include <span>

#include "base/range.hpp"
#include "cuda/hooks/override.hpp"
#include "share/stamp.hpp"

namespace mlc::zero_copy {

struct Reservation {
    Range range;
    share::Stamp stamp;
};

// Nothing unless every chunk that it has had could be exported.
std::optional<Reservation> shareable_reservation_at(Address address);

// Whether some chunk has a handle type that the program did not ask for.
bool has_added_handle_types();

// These make new chunks exportable, and keep the above true.
std::span<const cuda::Override> reservation_overrides();

}  // namespace mlc::zero_copy
