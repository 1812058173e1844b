// The ranks of this job on this node, as the launcher's variables tell them.
#pragma once

#include <optional>

#include "share/stamp.hpp"

namespace mlc::share {

struct Ranks {
    // Where the launcher does not tell, all such processes of the user count as one job, and each
    // takes the first free place.
    static constexpr unsigned kUnknownCount = 64;

    Stamp job = 0;
    unsigned count = kUnknownCount;
    std::optional<unsigned> own{};  // set exactly if the launcher tells

    static Ranks from_launcher();

    // Of the socket on which that rank listens.
    Stamp name_of(unsigned rank) const { return stamp_of_object(rank, job); }
};

}  // namespace mlc::share
