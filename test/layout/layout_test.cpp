#include "layout/layout.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <limits>
#include <random>
#include <vector>

#include "layout/sequence.hpp"
#include "support/effort.hpp"

namespace mlc::layout {
namespace {

using Offsets = std::vector<std::int64_t>;  // of each byte, in the order of sending
using Levels = std::vector<Level>;

// NOLINTBEGIN(bugprone-unchecked-optional-access): value() throws, which fails the test

Levels levels_of(const Layout& layout) { return {layout.levels().begin(), layout.levels().end()}; }

Layout strided(std::uint64_t length, const Levels& levels) {
    Layout layout = Layout::run(length);
    for (const Level& level : levels) layout = layout.repeated(level.count, level.stride).value();
    return layout;
}

Layout joined(std::initializer_list<std::pair<Layout, std::int64_t>> pieces) {
    Sequence sequence;
    for (const auto& [piece, offset] : pieces) sequence.add(piece, offset);
    return sequence.finish().value();
}

Layout irregular() { return joined({{Layout::run(1), 0}, {Layout::run(2), 4}}); }

// The same runs, given one by one.
Layout rebuilt(const Layout& layout) {
    Sequence sequence;
    layout.for_each_run(layout.size(), [&](std::int64_t offset, std::uint64_t length) {
        sequence.add(Layout::run(length), offset);
    });
    return sequence.finish().value();
}

struct Sample {
    Layout layout;
    Offsets offsets;
};

class Samples {
  public:
    explicit Samples(int seed) : random_(seed) {}

    int pick(int low, int high) { return std::uniform_int_distribution(low, high)(random_); }

    Sample make(int depth) {
        if (depth == 0) return run();
        return pick(0, 3) != 0 ? repetition(depth) : sequence(depth);
    }

  private:
    static void append(Offsets& to, const Offsets& from, std::int64_t distance) {
        for (const std::int64_t offset : from) to.push_back(offset + distance);
    }

    int count() { return pick(0, 30) == 0 ? 0 : pick(1, 3); }

    Sample run() {
        const int length = pick(0, 1) == 0 ? pick(0, 40) : 1 << pick(0, 4);
        const int start = 4 * pick(-4, 4);
        Sample sample{Layout::run(length).shifted(start), {}};
        for (int byte = 0; byte < length; ++byte) sample.offsets.push_back(start + byte);
        return sample;
    }

    // Often one that lets the next piece go on where this one ends.
    std::int64_t distance(const Layout& layout) {
        if (pick(0, 2) != 0) return pick(-50, 50) * (1 << pick(0, 3));
        if (layout.levels().empty()) return static_cast<std::int64_t>(layout.size());
        return layout.levels().back().stride * static_cast<int>(layout.levels().back().count);
    }

    Sample repetition(int depth) {
        const Sample inner = make(depth - 1);
        const int times = count();
        const std::int64_t stride = distance(inner.layout);
        Sample sample{inner.layout.repeated(times, stride).value(), {}};
        for (int index = 0; index < times; ++index) {
            append(sample.offsets, inner.offsets, index * stride);
        }
        return sample;
    }

    Sample sequence(int depth) {
        Sequence sequence;
        Offsets offsets;
        Sample piece = make(depth - 1);
        std::int64_t stride = distance(piece.layout);
        std::int64_t offset = pick(-9, 9);
        for (int left = count() + count(); left > 0; --left, offset += stride) {
            EXPECT_TRUE(sequence.add(piece.layout, offset));
            append(offsets, piece.offsets, offset);
            if (pick(0, 4) == 0) piece = make(pick(0, depth - 1));
            if (pick(0, 4) == 0) stride = distance(piece.layout);
        }
        return {sequence.finish().value(), offsets};
    }

    std::mt19937 random_;
};

// By the rule in layout.hpp, which the kernels follow.
Offsets offsets_by_fields(const Layout& layout) {
    Offsets offsets;
    const BlockList* const list = layout.list();
    const Block whole[] = {{0, 0}, {0, layout.inner_size()}};
    for (const Block& block : list != nullptr ? list->blocks : std::span(whole, 1)) {
        const std::uint64_t length = (&block)[1].packed - block.packed;
        if (list != nullptr && list->block_length != 0) {
            EXPECT_EQ(length, list->block_length);
        }
        for (std::uint64_t byte = 0; byte < length; ++byte) {
            offsets.push_back(plus(layout.offset() + block.offset, byte));
        }
    }
    EXPECT_EQ(offsets.size(), layout.inner_size());
    for (const Level& level : layout.levels()) {
        EXPECT_GT(level.count, 1U);
        const std::size_t inside = offsets.size();
        for (std::size_t byte = 0; byte < inside * (level.count - 1); ++byte) {
            offsets.push_back(offsets[byte] + level.stride);
        }
    }
    return offsets;
}

void expect_runs(const Sample& sample, std::size_t length) {
    const unsigned alignment = sample.layout.alignment(32);
    Offsets seen;
    sample.layout.for_each_run(length, [&](std::int64_t offset, std::uint64_t run) {
        EXPECT_NE(run, 0U);
        EXPECT_EQ(offset % alignment, 0);
        EXPECT_EQ(seen.size() % alignment, 0U);
        for (std::uint64_t byte = 0; byte < run; ++byte) seen.push_back(plus(offset, byte));
    });
    EXPECT_EQ(seen, Offsets(sample.offsets.begin(), sample.offsets.begin() + length));
}

void expect_copies(const Sample& sample, std::size_t length) {
    const auto [low, high] = std::ranges::minmax(sample.offsets);
    std::vector<std::uint8_t> buffer(high - low + 1);
    const Address base = address_of(buffer.data()) - low;
    EXPECT_EQ(sample.layout.span(base), Range::at(address_of(buffer.data()), buffer.size()));

    for (std::size_t byte = 0; byte < buffer.size(); ++byte) buffer[byte] = byte % 251;
    std::vector<std::uint8_t> packed(length + 1, 255);
    std::vector<std::uint8_t> expected = packed;
    for (std::size_t byte = 0; byte < length; ++byte) {
        expected[byte] = buffer[sample.offsets[byte] - low];
    }
    sample.layout.pack(base, packed.data(), length);
    EXPECT_EQ(packed, expected);

    expected = buffer;
    for (std::size_t byte = 0; byte < length; ++byte) {
        expected[sample.offsets[byte] - low] = packed[byte] = 255 - byte % 241;
    }
    sample.layout.unpack(packed.data(), length, base);
    EXPECT_EQ(buffer, expected);
}

TEST(Layouts, RandomOnesHoldTheBytesOfTheModel) {
    int with_all_levels = 0;
    int with_lists = 0;
    for (int seed = 0; seed < test::rounds_for(2000) && !HasFailure(); ++seed) {
        SCOPED_TRACE(seed);
        Samples samples(seed);
        const Sample sample = samples.make(seed % 11);
        ASSERT_EQ(sample.layout.size(), sample.offsets.size());
        ASSERT_EQ(offsets_by_fields(sample.layout), sample.offsets);
        if (sample.offsets.empty()) {
            EXPECT_TRUE(sample.layout.is_contiguous() && sample.layout.span(64).empty());
            continue;
        }
        const int size = static_cast<int>(sample.offsets.size());
        for (const int length : {size, samples.pick(0, size)}) {
            expect_runs(sample, length);
            expect_copies(sample, length);
        }
        with_all_levels += sample.layout.levels().size() == Layout::kMostLevels ? 1 : 0;
        with_lists += sample.layout.list() != nullptr ? 1 : 0;
    }
    EXPECT_GT(with_all_levels, 0);
    EXPECT_GT(with_lists, 0);
}

TEST(Layouts, LevelsThatAddNothingAreFolded) {
    EXPECT_TRUE(strided(8, {{1, 100}, {4, 8}, {3, 32}}).is_contiguous());
    EXPECT_EQ(levels_of(strided(8, {{4, -16}, {1, 5}, {3, -64}})), (Levels{{12, -16}}));
}

TEST(Layouts, AlignmentIsTheLargestThatHolds) {
    EXPECT_EQ(strided(64, {{2, 128}}).alignment(256), 16U);
    EXPECT_EQ(strided(64, {{2, -72}}).alignment(256), 8U);
    EXPECT_EQ(strided(64, {{2, 128}}).shifted(4).alignment(256), 4U);
    EXPECT_EQ(joined({{Layout::run(4), 1}, {Layout::run(8), 7}}).alignment(255), 2U);
}

TEST(Layouts, RepeatingSharesTheList) {
    const Layout layout = irregular();
    EXPECT_EQ(layout.repeated(1000, 8).value().list(), layout.list());
}

TEST(Layouts, TheInmostLevelMakesRoomForAnother) {
    const Layout full = strided(1, {{2, 2}, {2, 5}, {2, 11}, {2, 23}, {2, 47}, {1 << 30, 95}});
    const Layout roomy = full.with_free_level().value();
    EXPECT_EQ(roomy.levels().size(), Layout::kMostLevels - 1);
    EXPECT_EQ(roomy.list()->blocks.size(), 2U);
    EXPECT_EQ(roomy.span(0), full.span(0));
}

TEST(Layouts, SizesThatOverflowGiveNothing) {
    constexpr std::int64_t kMost = std::numeric_limits<std::int64_t>::max();
    EXPECT_FALSE(Layout::run(1ULL << 32).repeated(1ULL << 31, 0));
    EXPECT_FALSE(Layout::run(8).repeated(2, kMost));
    EXPECT_FALSE(Layout::run(8).repeated(3, -kMost));
    Sequence sequence;
    EXPECT_TRUE(sequence.add(Layout::run(kMost), 0));
    EXPECT_FALSE(sequence.add(Layout::run(1), kMost));
    EXPECT_FALSE(sequence.finish());
}

TEST(Layouts, TheKeeperOfACopyIsToldWhenTheLastUserGoes) {
    int releases = 0;
    Layout survivor;
    {
        const Layout layout = irregular();
        layout.list()->release_copy = [](void* copy) { ++*static_cast<int*>(copy); };
        layout.list()->copy = &releases;
        survivor = layout.repeated(2, 16).value().shifted(1);
    }
    EXPECT_EQ(releases, 0);
    survivor = Layout::run(1);
    EXPECT_EQ(releases, 1);
}

TEST(Sequences, AdjacentRunsBecomeOne) {
    const Layout layout = joined({{Layout::run(3), -3}, {Layout{}, 50}, {Layout::run(5), 0}});
    EXPECT_TRUE(layout.is_contiguous());
    EXPECT_EQ(layout.span(100), (Range{97, 105}));
}

TEST(Sequences, StridesAreFoundAmongSingleRuns) {
    for (const Levels& levels : {Levels{{7, 24}}, Levels{{6, -16}, {35, 1000}},
                                 Levels{{2, 16}, {3, 0}, {4, 100}, {9, -7000}}}) {
        const Layout layout = rebuilt(strided(8, levels));
        EXPECT_EQ(layout.list(), nullptr);
        EXPECT_EQ(levels_of(layout), levels);
    }
}

TEST(Sequences, AListThatRepeatsIsKeptOnce) {
    const Layout layout = rebuilt(irregular().repeated(30, 16).value());
    EXPECT_EQ(layout.list()->blocks.size(), 2U);
    EXPECT_EQ(levels_of(layout), (Levels{{30, 16}}));
}

TEST(Sequences, ABillionRegularBlocksNeedNoList) {
    const Layout layout = joined({{Layout::run(4), 0},
                                  {strided(4, {{299'999'999, 8}}), 8},
                                  {strided(4, {{700'000'000, 8}}), 2'400'000'000}});
    EXPECT_EQ(layout.list(), nullptr);
    EXPECT_EQ(levels_of(layout), (Levels{{1'000'000'000, 8}}));
    EXPECT_EQ(levels_of(joined({{layout, 0}, {layout, 4}})), (Levels{{1'000'000'000, 8}, {2, 4}}));
}

TEST(Sequences, TenMillionIrregularBlocksMakeAList) {
    constexpr std::size_t kBlocks = 10'000'000;
    const Layout layout = joined({{strided(4, {{kBlocks - 1, 8}}), 0}, {Layout::run(4), -100}});
    EXPECT_EQ(layout.list()->blocks.size(), kBlocks);
    EXPECT_EQ(layout.list()->block_length, 4U);
}

TEST(Sequences, AListPastTheLimitGivesNothing) {
    Sequence sequence;
    EXPECT_TRUE(sequence.add(Layout::run(1), -9));
    EXPECT_FALSE(sequence.add(strided(4, {{Layout::kMostBlocks, 8}}), 0));
    EXPECT_FALSE(sequence.finish());
}

// NOLINTEND(bugprone-unchecked-optional-access)

}  // namespace
}  // namespace mlc::layout
