// A reduction among a team, by kernels that read every rank's input once. The operands are combined
// in the order of the ranks, wherever they lie and whoever computes them.
#pragma once

#include "memlocus.h"
#include "team/team.hpp"

namespace mlc::team {

struct Operand {
    Address address = 0;
    const mlc_info_t* allocation = nullptr;  // if it holds all of it, and is worth a mapping
};

// One rank's share of a call.
struct Contribution {
    transfer::Gpu& gpu;
    transfer::kernel::Arithmetic arithmetic;
    std::uint64_t size;  // of the input
    Range wanted;        // the bytes of the result that go to the output
    Operand input, output;
    bool is_managed;  // the output
};

// The first two are the same on every rank. Nothing has been written after the first.
enum class Outcome : std::uint8_t { kDeclined, kDone, kFailed };

// The caller ends the team's call.
Outcome reduce(Team& team, const Contribution& own);

}  // namespace mlc::team
