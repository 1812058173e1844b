// Fixtures with each kind of need. The runner suite checks which of them run, and where.
#include <gtest/gtest.h>

#include <csignal>
#include <cstdlib>

#include "support/needs.hpp"

namespace mlc::test {
namespace {

// Fails if another fixture has run in this process.
void expect_fresh_process() {
    static int fixtures = 0;
    EXPECT_EQ(++fixtures, 1);
}

TEST(Unlisted, Runs) { expect_fresh_process(); }

TEST(OnlySim, Runs) { EXPECT_STRNE(std::getenv("MLC_GPU"), "yes"); }

FIXTURE_NEEDS(Unhooked, .modes = kNoHooks);
TEST(Unhooked, Runs) { EXPECT_STREQ(std::getenv("UCX_MEM_CUDA_HOOK_MODE"), "none"); }

FIXTURE_NEEDS(NewDriver, .driver_version = 13000);
TEST(NewDriver, Runs) { EXPECT_STRNE(std::getenv("MLC_SIM_VERSION"), "12020"); }

FIXTURE_NEEDS(Alone, .own_process = true);
TEST(Alone, Runs) {
    expect_fresh_process();
    if (std::getenv("SAMPLE_CRASHES") != nullptr) std::atexit([] { std::raise(SIGKILL); });
}

struct Dashed : testing::Test {
    void TestBody() override { EXPECT_STREQ(test_->name(), "a-b:c"); }
    const testing::TestInfo* test_ = testing::UnitTest::GetInstance()->current_test_info();
};
[[maybe_unused]] const bool dashed =
    std::getenv("SAMPLE_DASHES") != nullptr &&
    testing::RegisterTest("Dashed", "a-b:c", nullptr, nullptr, __FILE__, __LINE__,
                          [] { return new Dashed; }) != nullptr;

[[maybe_unused]] const bool misspelt =
    std::getenv("SAMPLE_MISSPELLS") != nullptr && declare_needs("Allone", {});

}  // namespace
}  // namespace mlc::test
