// The way that a buffer takes, as a table.
#include "route/way.hpp"

#include <gtest/gtest.h>

#include <string>

namespace mlc::route {
namespace {

using stack::Abilities, stack::Peers, stack::Transport, stack::Use;
using enum Memory;

constexpr std::uint64_t kMiB = 1 << 20;
constexpr std::uint64_t kLarge = 4 * kMiB;

// One letter for each transport: none, UCX alone, pml ucx, ob1, MPICH, unknown. They stand for
// Direct, the device hop on the Gpu, the Host hop, and As host.
std::string ways_of(const Message& message, Abilities mpi = {}) {
    std::string letters;
    for (const Transport transport : {Transport::kNone, Transport::kUcxAlone, Transport::kUcx,
                                      Transport::kOb1, Transport::kMpich, Transport::kUnknown}) {
        mpi.transport = transport;
        letters += "DGHA"[static_cast<int>(choose(message, mpi).way)];
    }
    return letters;
}

TEST(Ways, FollowTheMemoryTheLayoutAndTheSize) {
    EXPECT_EQ(ways_of({kHost, Use::kMessage, false, kLarge}), "DDDDDD");
    EXPECT_EQ(ways_of({kEstablished, Use::kMessage, true, 8}), "HDDDDD");
    EXPECT_EQ(ways_of({kEstablished, Use::kMessage, true, kLarge}), "HDDDDD");
    EXPECT_EQ(ways_of({kEstablished, Use::kMessage, false, kLarge}), "HGGGGD");
    EXPECT_EQ(ways_of({kEstablished, Use::kMessage, false, kSmallMessage}), "HHHHHD");
    EXPECT_EQ(ways_of({kNew, Use::kMessage, true, kLarge}), "HGGGGD");
    EXPECT_EQ(ways_of({kUnshareable, Use::kMessage, true, kLarge}), "HGGGGD");
    EXPECT_EQ(ways_of({kUnshareable, Use::kMessage, true, kSmallMessage - 1}), "HHHHHD");
    EXPECT_EQ(ways_of({kUnshareable, Use::kMessage, true, kSmallMessage}), "HDDHHD");
    EXPECT_EQ(ways_of({kUnshareable, Use::kMessage, true, kMiB / 2}), "HDDGGD");
    EXPECT_EQ(ways_of({kUnshareable, Use::kMessage, true, kMiB}), "HGGGGD");
    EXPECT_EQ(ways_of({kManagedOnGpu, Use::kMessage, true, kSmallMessage + 1}), "HDDGGD");
    EXPECT_EQ(ways_of({kScattered, Use::kMessage, false, kLarge}), "HHHHHD");
    EXPECT_EQ(ways_of({kManagedOnCpu, Use::kMessage, true, kLarge}), "DAAADD");
}

TEST(Ways, FollowWhatTheCallDoes) {
    EXPECT_EQ(ways_of({kEstablished, Use::kCollective, true, kLarge}), "HHDDDD");
    EXPECT_EQ(ways_of({kUnshareable, Use::kCollective, true, kSmallMessage}), "HHDHHD");
    EXPECT_EQ(ways_of({kEstablished, Use::kReduction, true, kLarge}), "HHHHHD");
    EXPECT_EQ(ways_of({kEstablished, Use::kAccumulate, true, kLarge}), "HHHHHD");
    EXPECT_EQ(ways_of({kUnshareable, Use::kOneSided, true, kLarge}), "HHDDDD");
    EXPECT_EQ(ways_of({kUnshareable, Use::kOneSided, false, kLarge}), "HHGGGD");
    EXPECT_EQ(ways_of({kUnshareable, Use::kFile, false, kLarge}), "HHDDDD");
    EXPECT_EQ(ways_of({kEstablished, Use::kMessage, true, kLarge, Peers::kSelf}), "HDDHHD");
    EXPECT_EQ(ways_of({kUnshareable, Use::kCollective, true, kLarge, Peers::kLargelySelf}),
              "HHGHGD");
}

TEST(Ways, LeaveToUcxWhatItCanOverlap) {
    const auto overlapping = [](Message message, bool takes_turns) {
        message.overlaps = true;
        message.takes_turns = takes_turns;
        return ways_of(message);
    };
    EXPECT_EQ(overlapping({kUnshareable, Use::kMessage, true, 8}, false), "HDDHHD");
    EXPECT_EQ(overlapping({kManagedOnGpu, Use::kMessage, true, kMiB / 2}, false), "HDDGGD");
    EXPECT_EQ(overlapping({kUnshareable, Use::kMessage, true, kMiB}, false), "HGGGGD");
    EXPECT_EQ(overlapping({kUnshareable, Use::kMessage, true, kLarge}, true), "HDDGGD");
    EXPECT_EQ(overlapping({kUnshareable, Use::kMessage, false, kLarge}, true), "HGGGGD");
    EXPECT_EQ(overlapping({kNew, Use::kMessage, true, kLarge}, true), "HGGGGD");
}

TEST(Ways, OfAPersistentRequestSuitManyStarts) {
    const auto persistent = [](Message message) {
        message.is_persistent = true;
        return ways_of(message);
    };
    EXPECT_EQ(persistent({kNew, Use::kMessage, true, kLarge}), "HDDDDD");
    EXPECT_EQ(persistent({kNew, Use::kMessage, false, kLarge}), "HGGGGD");
    EXPECT_EQ(persistent({kUnshareable, Use::kMessage, true, kLarge}), "HGGGGD");
    EXPECT_EQ(persistent({kManagedOnCpu, Use::kMessage, true, kLarge}), "DGGGDD");
    EXPECT_EQ(persistent({kManagedOnCpu, Use::kMessage, false, kSmallMessage}), "DHHHHD");
}

TEST(Ways, StageNothingOnTheGpuWithoutTheGuard) {
    const auto unguarded = [](Message message) {
        message.is_ipc_guarded = false;
        return ways_of(message);
    };
    EXPECT_EQ(unguarded({kUnshareable, Use::kMessage, true, kLarge}), "HDDDDD");
    EXPECT_EQ(unguarded({kUnshareable, Use::kMessage, true, 8}), "HDDHHD");
    EXPECT_EQ(unguarded({kEstablished, Use::kMessage, false, kLarge}), "HHHHHD");
}

TEST(Ways, KeepStagingOffIpcOnceTheMpiIsEnding) {
    Message message{kUnshareable, Use::kMessage, true, kLarge};
    message.is_finalizing = true;
    EXPECT_EQ(ways_of(message), "HHHHHD");
    message.memory = kEstablished;
    EXPECT_EQ(ways_of(message), "HDDDDD");
}

TEST(Ways, AvoidKernelsWhereRanksTakeTurns) {
    const auto in_turns = [](Message message) {
        message.takes_turns = true;
        return ways_of(message);
    };
    EXPECT_EQ(in_turns({kUnshareable, Use::kMessage, true, 8}), "HHHHHD");
    EXPECT_EQ(in_turns({kUnshareable, Use::kMessage, true, kMiB - 1}), "HDDHHD");
    EXPECT_EQ(in_turns({kUnshareable, Use::kMessage, true, kLarge - 1}), "HDDGGD");
    EXPECT_EQ(in_turns({kUnshareable, Use::kMessage, true, kLarge}), "HGGGGD");
    EXPECT_EQ(in_turns({kUnshareable, Use::kCollective, true, kMiB - 1}), "HHHHHD");
    EXPECT_EQ(in_turns({kUnshareable, Use::kOneSided, true, kMiB - 1}), "HHHHHD");
    EXPECT_EQ(in_turns({kUnshareable, Use::kOneSided, true, kMiB}), "HHDDDD");
    EXPECT_EQ(in_turns({kManagedOnGpu, Use::kMessage, true, kMiB - 1}), "DHHHDD");
    EXPECT_EQ(in_turns({kManagedOnGpu, Use::kMessage, true, kMiB}), "HGGGGD");
    EXPECT_EQ(in_turns({kNew, Use::kMessage, true, kMiB}), "HGGGGD");
}

TEST(Ways, FollowTheSettingsOfTheMpi) {
    const Abilities with_ucc{.has_gpu_collectives = true};
    EXPECT_EQ(ways_of({kUnshareable, Use::kReduction, true, kLarge}, with_ucc), "DDDDDD");
    EXPECT_EQ(ways_of({kUnshareable, Use::kBroadcast, true, kLarge}, with_ucc), "DDDDDD");
    EXPECT_EQ(ways_of({kUnshareable, Use::kMessage, true, kLarge}, with_ucc), "HGGGGD");
    EXPECT_EQ(ways_of({kUnshareable, Use::kMessage, true, kLarge}, {.has_ipc = false}), "HDDDDD");
    EXPECT_EQ(ways_of({kUnshareable, Use::kMessage, false, kLarge}, {.has_ipc = false}), "HGGGGD");
    Message at_bottom{kEstablished, Use::kCollective, false, kLarge};
    at_bottom.is_recognised = false;
    EXPECT_EQ(ways_of(at_bottom, with_ucc), "HHHHHD");
    Message threaded{kUnshareable, Use::kMessage, true, kLarge};
    threaded.is_among_threads = true;
    EXPECT_EQ(ways_of(threaded), "HGGGGD");
    EXPECT_EQ(ways_of(threaded, {.has_ipc_race = true}), "HHHHHD");
    const Abilities racy{.has_ipc_race = true};
    EXPECT_EQ(ways_of({kUnshareable, Use::kMessage, true, kLarge}, racy), "HGGGGD");
    EXPECT_EQ(ways_of({kManagedOnGpu, Use::kMessage, true, kLarge}, racy), "HHHHHD");
    const Abilities staging{.stages_broadcasts = true};
    EXPECT_EQ(ways_of({kEstablished, Use::kBroadcast, true, kLarge}, staging), "HHHHHD");
    EXPECT_EQ(ways_of({kEstablished, Use::kBroadcast, true, kSmallMessage}, staging), "HDDDDD");
    EXPECT_EQ(ways_of({kEstablished, Use::kOneSided, true, kLarge}, {.takes_gpu_origins = false}),
              "HHHHHD");
}

}  // namespace
}  // namespace mlc::route
