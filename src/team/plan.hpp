// Who stages what in a one-pass reduction, and who computes which bytes. It is a pure function of
// the offers, so every rank makes the same plan. No plan changes the order of the operands.
#pragma once

#include <algorithm>
#include <span>

#include "base/range.hpp"
#include "transfer/gpu.hpp"

namespace mlc::team {

// A place in an allocation that a rank lets the others map.
struct Location {
    explicit operator bool() const { return id != 0; }

    std::uint64_t id = 0;
    std::uint64_t offset = 0;
    std::uint32_t slot = 0;  // in the owner's exports
};

struct Offer {
    std::uint64_t size = 0;           // of the input
    Range wanted;                     // the bytes of the result that this rank gets
    Location staging, input, output;  // the last two only if they may be used where they are
    transfer::Card card;
    std::uint64_t token = 0;
    bool takes_turns = false;  // or its kernels are slow to start for another reason
    bool is_in_place = false;
};

class Plan {
  public:
    // A kernel for each piece of this size, so that staging stays small.
    static constexpr std::uint64_t kPiece = 60 << 20;

    explicit Plan(std::span<const Offer> offers) : offers_(offers) {
        const std::uint64_t size = offers[0].size;
        const bool is_short = size <= (2 << 20) && size * offers.size() <= (8 << 20);
        const bool is_brisk = is_short && !any([](const Offer& it) { return it.takes_turns; });
        const bool is_scattered =
            any([&](const Offer& it) { return !it.wanted.empty() && it.wanted.length() != size; });
        is_shared_out_ = !is_brisk && !is_scattered;
        for (std::size_t rank = 0; rank < offers.size(); ++rank) {
            if (stages_input(rank)) staged_ |= 1U << rank;
        }
        // A scattered result would replace input that another thread block has yet to stage.
        stages_in_kernel_ = is_brisk && staged_ != 0 &&
                            !(is_scattered && any([](const Offer& it) { return it.is_in_place; }));
    }

    // Each worker then writes its part to every rank. Otherwise each rank computes what it wants.
    bool is_shared_out() const { return is_shared_out_; }

    bool stages_input(std::size_t rank) const {
        return !offers_[rank].input || (offers_[rank].is_in_place && !is_shared_out_);
    }
    bool stages_output(std::size_t rank) const {
        return is_shared_out_ && !offers_[rank].wanted.empty() && !offers_[rank].output;
    }

    // Whether one launch both stages and reduces. All ranks' thread blocks must then fit on a GPU
    // at once.
    bool stages_in_kernel() const { return stages_in_kernel_; }
    unsigned staged_ranks() const { return staged_; }
    unsigned most_groups() const {
        const auto processors = [](const Offer& it) { return it.card.multiprocessors; };
        return 2 * processors(std::ranges::min(offers_, {}, processors)) / offers_.size();
    }

    bool spans_gpus() const {
        return any([&](const Offer& it) { return it.card.name != offers_[0].card.name; });
    }

    // Where ranks take turns on a GPU, the first does the work of all, in one turn.
    bool works(std::size_t rank) const {
        if (!is_shared_out_) return !offers_[rank].wanted.empty();
        return !offers_[rank].takes_turns ||
               std::ranges::none_of(offers_.first(rank), [&](const Offer& it) {
                   return it.card.name == offers_[rank].card.name;
               });
    }

    // The bytes of a piece that a rank computes.
    Range part_of(std::size_t rank, Range piece) const {
        constexpr std::size_t kAlignment = 4096;
        if (!works(rank)) return {};
        if (!is_shared_out_) return offers_[rank].wanted.clipped_to(piece);
        std::size_t before = 0;
        std::size_t workers = 1;
        for (std::size_t other = 0; other < offers_.size(); ++other) {
            if (other == rank || !works(other)) continue;
            ++workers;
            before += other < rank ? 1 : 0;
        }
        const std::uint64_t each = align_up(piece.length() / workers + 1, kAlignment);
        return Range::at(piece.begin + before * each, each).clipped_to(piece);
    }

  private:
    template <class Predicate>
    bool any(Predicate predicate) const {
        return std::ranges::any_of(offers_, predicate);
    }

    std::span<const Offer> offers_;
    bool is_shared_out_ = false;
    bool stages_in_kernel_ = false;
    unsigned staged_ = 0;
};

}  // namespace mlc::team
