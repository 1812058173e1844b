#include "mpi/teams.hpp"

#include <numeric>
#include <utility>

#include "base/log.hpp"
#include "mpi/datatype.hpp"
#include "mpi/front.hpp"
#include "mpi/operators.hpp"
#include "mpi/pmpi.hpp"
#include "mpi/roles.hpp"
#include "mpi/waits.hpp"
#include "team/proof.hpp"

namespace mlc::mpi {
namespace {

using team::kMostRanks, team::Team;

// A communicator keeps its team, or null, as an attribute.
constinit int team_key = 0;
constinit std::atomic<Handle> world_group{0};  // zero while there are no teams

constinit thread_local const EndingCommunicator* innermost_ending = nullptr;

bool has_proof_of_all(const Group& group) {
    if (group.is_inter != 0 || group.size == 1 || group.size > static_cast<int>(kMostRanks))
        return false;
    std::array<int, kMostRanks> ranks{};
    std::array<int, kMostRanks> in_world{};
    std::iota(ranks.begin(), ranks.end(), 0);
    Handle members = 0;
    pmpi.Comm_group(group.handle, &members);
    pmpi.Group_translate_ranks(members, group.size, ranks.data(), world_group, in_world.data());
    pmpi.Group_free(&members);
    return std::all_of(in_world.begin(), in_world.begin() + group.size, team::has_proof);
}

// With the proof, all ranks are here, and so may make a call of our own. One that has no memory
// for a team gives no seat, and the others then decline for it.
Team* form_team(const Call& call) {
    const Group group(call);
    if (!has_proof_of_all(group)) {
        MLC_DEBUG_LOG("mpi: MPI_%s: its communicator has no team", call.entry.name.data());
        return nullptr;
    }
    void* const memory = std::malloc(sizeof(Team));
    Team* const team = memory != nullptr ? new (memory) Team(drive_progress) : nullptr;
    const team::Introduction own = team != nullptr ? team->introduction() : team::Introduction{};
    std::array<team::Introduction, kMostRanks> all;
    const bool have_met = pmpi.Allgather(&own, sizeof own, abi.byte, all.data(), sizeof own,
                                         abi.byte, group.handle) == kSuccess;
    if (team != nullptr) team->meet(std::span(all).first(have_met ? group.size : 0), group.rank);
    return team;
}

Team* team_of(const Call& call) {
    const Handle communicator = call.handle(call.signature().communicator);
    if (communicator == abi.self || EndingCommunicator::is_so(communicator)) return nullptr;
    void* team = nullptr;
    int is_known = 0;
    if (pmpi.Comm_get_attr(communicator, team_key, &team, &is_known) == kSuccess && is_known == 0) {
        team = form_team(call);
        pmpi.Comm_set_attr(communicator, team_key, team);
    }
    return static_cast<Team*>(team);
}

int dissolve(Word /*communicator*/, int /*key*/, void* team, void* /*state*/) {
    if (team != nullptr) static_cast<Team*>(team)->~Team();
    std::free(team);
    return kSuccess;
}

}  // namespace

void publish_proof() {
    team::publish_proof(abi.family == Abi::Family::kOpenMpi ? team::Launcher::kPmix
                                                            : team::Launcher::kPmiOrPmix);
}

void begin_teams() {
    Handle group = 0;
    if (pmpi.Comm_create_keyval(never_copy, dissolve, &team_key, nullptr) == kSuccess &&
        pmpi.Comm_group(abi.world, &group) == kSuccess) {
        world_group = group;
    }
}

void end_teams() {
    Handle group = world_group.exchange(0);
    if (group == 0) return;
    pmpi.Group_free(&group);
    int key = team_key;
    pmpi.Comm_free_keyval(&key);
}

EndingCommunicator::EndingCommunicator(const void* its_handle)
    : handle(its_handle != nullptr ? abi.handle_at(its_handle, 0) : 0),
      outer_(std::exchange(innermost_ending, this)) {}

EndingCommunicator::~EndingCommunicator() { innermost_ending = outer_; }

bool EndingCommunicator::is_so(Handle communicator) {
    const EndingCommunicator* ending = innermost_ending;
    while (ending != nullptr && ending->handle != communicator) ending = ending->outer_;
    return ending != nullptr;
}

void Vote::open(const Call& call) {
    const BufferSlots& slots = call.signature().buffers[0];
    if (world_group.load() == 0 || is_void(call) || !operator_of(call.handle(call.signature().op)))
        return;
    const std::uint64_t element = plain_size_of(call.handle(slots.type));
    const bool is_scattered = call.entry.pattern == Pattern::kReduceScatter;
    if (!is_scattered) own_part_.end = size_ = call.count(slots.count) * element;
    if (element == 0 ||
        (is_scattered ? slots.counts && call[slots.counts] == 0 : size_ < kShortestVoted))
        return;

    Team* const team = team_of(call);
    for (std::size_t rank = 0; is_scattered && team != nullptr && rank < team->size(); ++rank) {
        const Count count = slots.counts ? call.item(slots.counts, rank, call.entry.is_large)
                                         : call.count(slots.count);
        if (count < 0) return;
        if (rank == team->rank()) own_part_ = Range::at(size_, count * element);
        size_ += count * element;
    }
    if (size_ >= kShortestVoted) team_ = team;
}

}  // namespace mlc::mpi
