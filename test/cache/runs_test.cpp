#include "cache/runs.hpp"

#include <gtest/gtest.h>

#include <array>

namespace mlc::cache {
namespace {

template <class T>
class Runs : public testing::Test {};
using Widths = testing::Types<std::uint8_t, std::uint32_t, std::uint64_t>;
TYPED_TEST_SUITE(Runs, Widths);

TYPED_TEST(Runs, AreStoredAndMeasuredExactlyAtEveryAlignment) {
    constexpr TypeParam kValue = 0x5a;
    for (std::size_t start = 0; start < 18; ++start) {
        for (std::size_t length = 0; length < 160; ++length) {
            alignas(16) std::array<Shared<TypeParam>, 200> all{};
            store_run(std::span(all).subspan(start, length), kValue);
            for (std::size_t i = 0; i < all.size(); ++i) {
                ASSERT_EQ(all[i].load(), i - start < length ? kValue : 0) << start << " " << length;
            }
            const auto rest = std::span(all).subspan(start);
            ASSERT_EQ(run_length<TypeParam>(rest, kValue), length);
            ASSERT_EQ(run_length<TypeParam>(rest.first(length / 2), kValue), length / 2);
        }
    }
}

}  // namespace
}  // namespace mlc::cache
