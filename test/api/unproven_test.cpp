// Giving the territory up is for good, so this suite needs a process to itself.
#include "api/fixture.hpp"

namespace mlc::test {
namespace {

using UnprovenSim = Api;
FIXTURE_NEEDS(UnprovenSim, .modes = kBistro, .own_process = true);

TEST_F(UnprovenSim, MemoryMappedBehindOurBackSendsEveryLookupToTheDriver) {
    const Listener listener({0xf});
    SIM(hide_reservations)(2);
    testing::internal::CaptureStderr();
    const DevicePointer first = allocate(std::size_t{256} << 20);
    const DevicePointer second = allocate(std::size_t{256} << 20);
    const std::string warnings = testing::internal::GetCapturedStderr();

    EXPECT_EQ(std::ranges::count(warnings, '\n'), 1) << warnings;
    EXPECT_STREQ(state().mode, "none");
    EXPECT_NE(std::string(state().reason).find("outside the address space"), std::string::npos);
    EXPECT_EQ(kind(first), MLC_KIND_DEVICE);
    EXPECT_TRUE(std::ranges::any_of(listener.heard(), [&](const Listener::Heard& event) {
        return event.type == MLC_EVENT_TERRITORY_GAIN && event.base == 0 && event.length > second;
    }));

    const std::uint64_t before = SIM(calls)(nullptr);
    EXPECT_EQ(mlc_kind(&before), MLC_KIND_HOST);
    EXPECT_GT(SIM(calls)(nullptr), before);
    cuda.cuMemFree_v2(second);
    EXPECT_EQ(listener.story(second), "AF");
    EXPECT_EQ(listener.heard().back().type, MLC_EVENT_FREE);  // and no loss of territory
}

}  // namespace
}  // namespace mlc::test
