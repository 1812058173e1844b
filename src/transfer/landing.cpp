#include "transfer/landing.hpp"

#include <array>
#include <utility>

#include "base/hash.hpp"

namespace mlc::transfer {
namespace {

// By the staging's address. One that finds its place taken is unpacked as usual.
struct Slot {
    std::atomic<Address> staging;
    std::atomic<Landing*> landing;
};
constexpr unsigned kIndexBits = 10;
constinit std::array<Slot, 1U << kIndexBits> slots{};

Slot& slot_of(Address staging) { return slots[staging * kGoldenRatio >> (64 - kIndexBits)]; }

}  // namespace

void Landing::expect(const Piece& piece) {
    end();
    Slot& slot = slot_of(piece.packed);
    Address none = 0;
    if (!slot.staging.compare_exchange_strong(none, piece.packed)) return;
    piece_ = piece;
    slot.landing = this;
}

bool Landing::end() {
    if (piece_.packed == 0) return false;
    slot_of(std::exchange(piece_.packed, 0)).staging = 0;
    return has_landed_.exchange(false);
}

Landing* Landing::at(Range staging) {
    const Slot& slot = slot_of(staging.begin);
    Landing* const landing = slot.staging == staging.begin ? slot.landing.load() : nullptr;
    return landing != nullptr && landing->piece_.length == staging.length() ? landing : nullptr;
}

}  // namespace mlc::transfer
