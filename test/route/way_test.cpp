// The way that a buffer takes, as a table.
#include "route/way.hpp"

#include <gtest/gtest.h>

#include <string>

namespace mlc::route {
namespace {

using stack::Abilities, stack::Transport, stack::Use;
using enum Memory;

constexpr std::uint64_t kLarge = kSmallMessage + 1;

// One letter for each transport: none, UCX alone, pml ucx, ob1, MPICH, unknown. They stand for
// Direct, the device hop on the Gpu, the Host hop, and As host.
std::string ways_of(const Message& message, Abilities mpi = {}) {
    std::string letters;
    for (const Transport transport : {Transport::kNone, Transport::kUcxAlone, Transport::kUcx,
                                      Transport::kOb1, Transport::kMpich, Transport::kUnknown}) {
        mpi.transport = transport;
        letters += "DGHA"[static_cast<int>(choose_way(message, mpi))];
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
    EXPECT_EQ(ways_of({kUnshareable, Use::kMessage, true, kSmallMessage}), "HHHHHD");
    EXPECT_EQ(ways_of({kScattered, Use::kMessage, false, kLarge}), "HHHHHD");
    EXPECT_EQ(ways_of({kManagedOnCpu, Use::kMessage, true, kLarge}), "DAAADD");
}

TEST(Ways, FollowWhatTheCallDoes) {
    EXPECT_EQ(ways_of({kEstablished, Use::kCollective, true, kLarge}), "HHDDDD");
    EXPECT_EQ(ways_of({kEstablished, Use::kReduction, true, kLarge}), "HHHHHD");
    EXPECT_EQ(ways_of({kEstablished, Use::kAccumulate, true, kLarge}), "HHHHHD");
    EXPECT_EQ(ways_of({kUnshareable, Use::kOneSided, true, kLarge}), "HHDDDD");
    EXPECT_EQ(ways_of({kUnshareable, Use::kOneSided, false, kLarge}), "HHGGGD");
    EXPECT_EQ(ways_of({kUnshareable, Use::kFile, false, kLarge}), "HHDDDD");
    EXPECT_EQ(ways_of({kEstablished, Use::kMessage, true, kLarge, /*is_to_self=*/true}), "HDDHHD");
}

TEST(Ways, FollowTheSettingsOfTheMpi) {
    const Abilities with_ucc{.has_gpu_collectives = true};
    EXPECT_EQ(ways_of({kUnshareable, Use::kReduction, true, kLarge}, with_ucc), "DDDDDD");
    EXPECT_EQ(ways_of({kUnshareable, Use::kBroadcast, true, kLarge}, with_ucc), "DDDDDD");
    EXPECT_EQ(ways_of({kUnshareable, Use::kMessage, true, kLarge}, with_ucc), "HGGGGD");
    EXPECT_EQ(ways_of({kUnshareable, Use::kMessage, true, kLarge}, {.has_ipc = false}), "HDDDDD");
    EXPECT_EQ(ways_of({kUnshareable, Use::kMessage, false, kLarge}, {.has_ipc = false}), "HGGGGD");
    EXPECT_EQ(ways_of({kEstablished, Use::kOneSided, true, kLarge}, {.takes_gpu_origins = false}),
              "HHHHHD");
}

}  // namespace
}  // namespace mlc::route
