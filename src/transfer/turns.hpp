// Without MPS, the processes on a GPU take turns, and a turn is slow to come. Only the copy engines
// run outside the turns.
#pragma once

#include <cstdint>

namespace mlc::transfer {

// Lets the node's other processes see that this one uses the card, for as long as it lives.
void claim_card(std::uint64_t name, bool has_mps);

// Whether another process has claimed one of this one's cards, and there is no MPS.
bool takes_turns();

// From now on, that is the answer.
void assume_turns(bool takes_turns);

}  // namespace mlc::transfer
