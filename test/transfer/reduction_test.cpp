#include "transfer/reduction.hpp"

#include <cfenv>

#include "transfer/fixture.hpp"
#include "transfer/full_gpu.hpp"

namespace mlc::test {
namespace {

using transfer::Attempt, transfer::kernel::Arithmetic, transfer::kernel::kProgressBytes;
using transfer::kernel::Number, transfer::kernel::Operator, transfer::kernel::Reduction;

class Reductions : public Transfers {
  protected:
    static constexpr std::size_t kSize = 40'016;
    static constexpr std::size_t kChunk = 4096;

    void SetUp() override {
        load_kernels();
        for (Address& address : staged) address = allocate(kProgressBytes + kSize) + kProgressBytes;
        buffer = allocate(kSize + 16);
    }

    // Of the two staged sources.
    Reduction job(Arithmetic arithmetic, Address target) const {
        return {.size = kSize,
                .end = kSize,
                .progress = staged[0] - kProgressBytes,
                .token = transfer::new_token(),
                .source_count = 2,
                .target_count = 1,
                .arithmetic = arithmetic,
                .sources = {staged[0], staged[1]},
                .targets = {target}};
    }

    void mark(Address source, std::size_t chunks, std::uint64_t value) const {
        Bytes words(chunks * sizeof value);
        for (std::size_t at = 0; at < words.size(); at += sizeof value)
            std::memcpy(&words[at], &value, sizeof value);
        put(source - kProgressBytes, words);
    }

    static constexpr Arithmetic kByteSum{Operator::kSum, Number::kUnsigned, 1};

    std::array<Address, 2> staged{};
    Address buffer = 0;
};

// Random bytes have NaNs, infinities and subnormal numbers among them.
TEST_F(Reductions, TheCpuGivesTheKernelsBitsWhateverTheProgramsFloatingPointMode) {
    std::vector<Arithmetic> all;
    for (int op = 0; op <= static_cast<int>(Operator::kXor); ++op) {
        for (const std::uint8_t width : {1, 2, 4, 8}) {
            const auto add = [&](Number number) {
                all.push_back({static_cast<Operator>(op), number, width});
            };
            add(width % 4 == 0 ? Number::kSigned : Number::kUnsigned);
            if (width >= 4 && op <= static_cast<int>(Operator::kMaximum)) add(Number::kReal);
            if (width >= 4 && op <= static_cast<int>(Operator::kProduct)) add(Number::kComplex);
        }
    }
    for (const Address source : staged) put(source, noise(kSize));
    std::vector<Bytes> by_kernel;
    const auto result = [&](std::size_t index) {
        EXPECT_TRUE(reduce(*gpu, job(all[index], buffer + index % 5)));
        return get(buffer + index % 5, kSize);
    };
    for (std::size_t index = 0; index < all.size(); ++index) by_kernel.push_back(result(index));
    const FullGpu full(make_stream());
    std::fesetround(FE_UPWARD);
    feenableexcept(FE_INVALID | FE_OVERFLOW);
    for (std::size_t index = 0; index < all.size(); ++index) {
        EXPECT_TRUE(result(index) == by_kernel[index]) << "arithmetic " << index;
    }
    EXPECT_EQ(std::fegetround(), FE_UPWARD);
    std::fesetenv(FE_DFL_ENV);
}

TEST_F(Reductions, ChunksThatARevokedLaunchHasReducedInPlaceAreNotAddedAgain) {
    const Reduction in_place = job(kByteSum, staged[0]);
    put(staged[0], Bytes(kSize, 1));
    put(staged[1], Bytes(kSize, 2));
    put(staged[0], Bytes(3 * kChunk, 3));
    mark(staged[0], 3, in_place.token + transfer::kTokenStep / 2 + 1);
    const FullGpu full(make_stream());
    ASSERT_TRUE(reduce(*gpu, in_place));
    EXPECT_TRUE(get(staged[0], kSize) == Bytes(kSize, 3));
}

TEST_F(Reductions, AKernelWhosePeerIsLateGivesUpAndLeavesTheInputStaged) {
    for (const std::size_t chunks_of_peer : {0, 4, 10}) {
        Reduction in_place = job(kByteSum, buffer);
        in_place.input = buffer;
        in_place.awaited = 2;
        put(buffer, Bytes(kSize, 1));
        put(staged[1], Bytes(kSize, 2));
        if (chunks_of_peer != 0) mark(staged[1], chunks_of_peer, in_place.token);
        const Attempt attempt = reduce_while_staging(*gpu, in_place, 10);
        EXPECT_EQ(attempt, chunks_of_peer == 10 ? Attempt::kReduced : Attempt::kStaged);
        EXPECT_TRUE(get(staged[0], kSize) == Bytes(kSize, 1));
        ASSERT_TRUE(attempt == Attempt::kReduced || reduce(*gpu, in_place));
        EXPECT_TRUE(get(buffer, kSize) == Bytes(kSize, 3));
    }
}

}  // namespace
}  // namespace mlc::test
