#include "team/one_pass.hpp"

#include "base/log.hpp"
#include "team/exports.hpp"
#include "team/mappings.hpp"
#include "transfer/copy.hpp"
#include "transfer/reduction.hpp"
#include "transfer/turns.hpp"

namespace mlc::team {
namespace {

using transfer::Direction, transfer::Place, transfer::kernel::kProgressBytes;

Location offer_of(transfer::Gpu& gpu, const Operand& operand) {
    return operand.allocation != nullptr ? export_buffer(gpu, *operand.allocation, operand.address)
                                         : Location{};
}

// A call that all ranks have made an offer for.
class Pass {
  public:
    Pass(Team& team, const Contribution& own, Address staging)
        : team_(team),
          own_(own),
          offers_(team.offers()),
          plan_(offers_),
          staging_(staging),
          mappings_(own.gpu) {}

    bool map_operands() {
        for (std::size_t rank = 0; plan_.works(team_.rank()) && rank < offers_.size(); ++rank) {
            const Offer& offer = offers_[rank];
            sources_[rank] = find(rank, plan_.stages_input(rank), offer.input, own_.input.address);
            if (sources_[rank].address == 0) return false;
            if (plan_.is_shared_out() ? offer.wanted.empty() : rank != team_.rank()) continue;
            Side& target = targets_[target_count_++];
            target = find(rank, plan_.stages_output(rank), offer.output,
                          own_.output.address - own_.wanted.begin);
            if (target.address == 0) return false;
        }
        return true;
    }

    // A rank whose driver has failed goes on, so that the others learn of it.
    bool run() {
        for (std::uint64_t at = 0; at < own_.size; at += Plan::kPiece) {
            const Range piece{at, std::min(at + Plan::kPiece, own_.size)};
            const transfer::kernel::Reduction job = job_for(piece);
            const transfer::Attempt attempt = stage(piece, job);
            team_.arrive();
            if (attempt == transfer::Attempt::kStaged) {
                team_.await_others();
                if (!transfer::reduce(own_.gpu, job)) team_.note_failure();
            } else if (attempt == transfer::Attempt::kFailed) {
                team_.note_failure();
            }
            team_.arrive();
            team_.await_others();
            if (plan_.stages_output(team_.rank()) &&
                !copy(Direction::kUnpack, own_.output.address, piece))
                team_.note_failure();
        }
        return !team_.has_failed_anywhere();
    }

    void log_plan() const {
        MLC_DEBUG_LOG("team: one pass over %zu bytes, %s; the input is %s", own_.size,
                      plan_.is_shared_out() ? "shared out" : "by each rank",
                      plan_.stages_input(team_.rank()) ? "staged" : "read in place");
    }

  private:
    // Staging holds one piece at a time.
    struct Side {
        Address of(Range piece) const { return is_staged ? address : address + piece.begin; }

        Address address;
        bool is_staged;
    };

    Side find(std::size_t rank, bool is_staged, const Location& in_place, Address own) {
        if (rank == team_.rank()) return {is_staged ? staging_ : own, is_staged};
        return {mappings_.reach(team_.segment_of(rank),
                                is_staged ? offers_[rank].staging : in_place, is_staged),
                is_staged};
    }

    transfer::kernel::Reduction job_for(Range piece) const {
        const Range part = plan_.part_of(team_.rank(), piece);
        const bool stages = plan_.stages_input(team_.rank());
        transfer::kernel::Reduction job{
            .header = {.writes_beyond_gpu = own_.is_managed || plan_.spans_gpus()},
            .size = piece.length(),
            .begin = part.empty() ? 0 : part.begin - piece.begin,
            .end = part.empty() ? 0 : part.end - piece.begin,
            .progress = staging_ - kProgressBytes,
            .token = offers_[0].token + piece.begin / Plan::kPiece * transfer::kTokenStep,
            .input = stages ? own_.input.address + piece.begin : 0,
            .awaited = static_cast<std::uint16_t>(plan_.staged_ranks() & ~(1U << team_.rank())),
            .source_count = static_cast<std::uint8_t>(offers_.size()),
            .target_count = target_count_,
            .arithmetic = own_.arithmetic};
        for (std::size_t index = 0; index < offers_.size(); ++index) {
            job.sources[index] = sources_[index].of(piece);
            job.targets[index] = targets_[index].of(piece);
        }
        return job;
    }

    transfer::Attempt stage(Range piece, const transfer::kernel::Reduction& job) const {
        if (plan_.stages_in_kernel())
            return reduce_while_staging(own_.gpu, job, plan_.most_groups());
        const bool is_staged = job.input == 0 || copy(Direction::kPack, own_.input.address, piece);
        return is_staged ? transfer::Attempt::kStaged : transfer::Attempt::kFailed;
    }

    bool copy(Direction direction, Address buffer, Range piece) const {
        constexpr std::uint64_t kQuickerThanTurn = 2 << 20;
        const layout::Layout run = layout::Layout::run(piece.length());
        const transfer::Piece what{buffer + piece.begin, &run, piece.length(), staging_,
                                   Place::kDevice};
        return offers_[team_.rank()].takes_turns && own_.size <= kQuickerThanTurn
                   ? copy_without_turn(own_.gpu, direction, what)
                   : copy_and_wait(own_.gpu, direction, {&what, 1});
    }

    Team& team_;
    const Contribution& own_;
    std::span<const Offer> offers_;
    Plan plan_;
    Address staging_;
    Mappings mappings_;
    std::array<Side, kMostRanks> sources_{};
    std::array<Side, kMostRanks> targets_{};
    std::uint8_t target_count_ = 0;
};

}  // namespace

// Staging is taken even where it will not be used, or a buffer's age could decide the vote, and
// with it the order of the operands.
Outcome reduce(Team& team, const Contribution& own) {
    if (!team.is_able()) return Outcome::kDeclined;
    const auto block = transfer::Staging::take(&own.gpu, Place::kDevice,
                                               kProgressBytes + std::min(own.size, Plan::kPiece));
    if (!block) return Outcome::kDeclined;
    const Address staging = block.address() + kProgressBytes;
    const Offer offer{.size = own.size,
                      .wanted = own.wanted,
                      .staging = export_staging(own.gpu, staging),
                      .input = offer_of(own.gpu, own.input),
                      .output = offer_of(own.gpu, own.output),
                      .card = card_of(own.gpu),
                      .token = transfer::new_token(),
                      .takes_turns = transfer::takes_turns() || !transfer::expects_room(own.gpu),
                      .is_in_place = own.input.address == own.output.address};
    const auto differs = [&](const Offer& other) { return other.size != own.size; };
    if (!offer.staging || !team.vote(offer) || std::ranges::any_of(team.offers(), differs))
        return Outcome::kDeclined;

    Pass pass(team, own, staging);
    if (!pass.map_operands()) {
        log(MLC_LOG_INFO,
            "team: reductions go through the host: another rank's GPU memory cannot be mapped");
        team.give_up();
        return Outcome::kDeclined;
    }
    if (!team.vote()) return Outcome::kDeclined;
    pass.log_plan();
    const bool is_done = pass.run();
    close_stale_mappings();
    return is_done ? Outcome::kDone : Outcome::kFailed;
}

}  // namespace mlc::team
