// The cache against a plain map, under seeded random operations.
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <atomic>
#include <csignal>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <thread>
#include <vector>

#include "base/os.hpp"
#include "cache/address_set.hpp"
#include "cache/records.hpp"
#include "cache/regions.hpp"
#include "cache/support.hpp"
#include "cache/territory.hpp"
#include "support/effort.hpp"

namespace mlc::cache {
namespace {

class RecordModel {
  public:
    struct Item {
        Allocation allocation;
        bool live;
    };

    Item* first_within(Range range) {
        const auto next = by_end.upper_bound(range.begin);
        return next != by_end.end() && next->second.allocation.range.overlaps(range) ? &next->second
                                                                                     : nullptr;
    }

    std::map<Address, Item> by_end;
};

void expect_same(const Records& cache, RecordModel& model, Address address) {
    const RecordModel::Item* expected = model.first_within(Range::at(address, 1));
    const Record* actual = cache.at(address);
    ASSERT_EQ(actual != nullptr, expected != nullptr) << std::hex << address;
    if (const Record* near = cache.near(address); near && near->visible_range().contains(address)) {
        ASSERT_EQ(near, actual);
        EXPECT_TRUE(expected->live);
    }
    if (expected == nullptr) return;
    EXPECT_EQ(actual->range(), expected->allocation.range);
    EXPECT_EQ(actual->id(), expected->allocation.id);
    EXPECT_EQ(actual->allocation().kind, expected->allocation.kind);
    EXPECT_EQ(actual->is_visible(), expected->live);
}

class Model : public testing::TestWithParam<unsigned> {};
INSTANTIATE_TEST_SUITE_P(Seeds, Model, testing::Values(1U, 2U, 3U));

TEST_P(Model, RecordsAgreeWithAPlainMap) {
    Dice dice(GetParam());
    const CleanCache clean;
    RecordModel model;
    const Lock lock(state_lock);
    for (std::uint64_t id = 1; id <= 40000 && !HasFailure(); ++id) {
        const Range range = dice.range(id % 500 == 0 ? 35 : 18);
        RecordModel::Item* item = model.first_within(range);
        Record* record = records.first_within(range);
        ASSERT_EQ(record != nullptr ? record->id() : 0, item != nullptr ? item->allocation.id : 0);
        const Range touched = item != nullptr ? item->allocation.range : range;
        if (item == nullptr) {
            const Allocation made{range, id, nullptr, static_cast<mlc_kind_t>(2 + dice.below(3))};
            ASSERT_NE(records.insert(made), nullptr);
            model.by_end[range.end] = {made, true};
        } else if (dice.below(2) == 0) {
            item->live = !item->live;
            item->live ? records.show(*record) : records.hide(*record);
            EXPECT_EQ(record->is_visible(), item->live);
        } else {
            erase(*record);
            model.by_end.erase(touched.end);
        }
        for (const Address address : dice.probes(touched)) expect_same(records, model, address);
    }
    std::size_t visited = 0;
    records.for_each(kMappable, [&](Record& record) MLC_REQUIRES(state_lock) {
        visited += model.by_end.count(record.range().end);
        erase(record);
    });
    EXPECT_GT(visited, 100U);
    EXPECT_EQ(visited, model.by_end.size());
    EXPECT_EQ(records.first_within(kMappable), nullptr);
}

TEST_P(Model, TerritoryAgreesWithAPlainMap) {
    Dice dice(GetParam());
    const CleanCache clean;
    std::map<Address, bool> from{{0, false}};  // each value holds up to the next key
    const auto inside = [&](Address address) {
        return std::prev(from.upper_bound(address))->second;
    };
    const auto first = [&](Range range, bool wanted) {
        if (inside(range.begin) == wanted) return range.begin;
        for (auto at = from.upper_bound(range.begin); at != from.end(); ++at) {
            if (at->second == wanted) return std::min(at->first, range.end);
        }
        return range.end;
    };
    const Lock lock(state_lock);
    for (int step = 0; step < mlc::test::rounds_for(20000) && !HasFailure(); ++step) {
        const Range range = dice.range(step % 500 == 0 ? 36 : 20);
        const bool add = dice.below(2) == 0;
        if (add) {
            ASSERT_TRUE(territory.add(range));
        } else {
            territory.remove(range);
        }
        const bool after = inside(range.end);
        from.erase(from.lower_bound(range.begin), from.upper_bound(range.end));
        from.insert({{range.begin, add}, {range.end, after}});

        for (const Address address : dice.probes(range)) {
            EXPECT_EQ(territory.contains(address), inside(address)) << std::hex << address;
        }
        const Range asked = dice.range(24);
        const Address begin = first(asked, true);
        const Range expected =
            begin == asked.end ? Range{} : Range{begin, first({begin, asked.end}, false)};
        EXPECT_EQ(territory.first_within(asked), expected);
    }
}

TEST_P(Model, RegionsAgreeWithAPlainList) {
    Dice dice(GetParam());
    const auto cache = std::make_unique<Regions>();
    std::vector<Region*> model;  // the oldest first
    const auto innermost = [&](Range range) {
        Region* best = nullptr;
        for (Region* region : model) {
            const Range where = region->range();
            if (where.contains(range) && (best == nullptr || best->range().contains(where)))
                best = region;
        }
        return best;
    };
    const Lock lock(state_lock);
    for (int step = 0; step < mlc::test::rounds_for(6000) && !HasFailure(); ++step) {
        Range range = dice.range(26);
        if (model.size() > dice.below(300)) {
            const auto victim = model.begin() + static_cast<long>(dice.below(model.size()));
            range = (*victim)->range();
            if (dice.below(8) != 0) {  // or else its very range is registered again
                cache->unlink(**victim);
                Regions::destroy(**victim);
                EXPECT_EQ(Regions::find((*victim)->handle()), nullptr);
                model.erase(victim);
                range = dice.below(2) == 0 ? range : Range{range.begin, range.begin + 1};
            }
        }
        const bool crosses = std::ranges::any_of(model, [&](const Region* region) {
            const Range where = region->range();
            return where.overlaps(range) && !where.contains(range) && !range.contains(where);
        });
        Region* made = nullptr;
        if (dice.below(4) != 0) {
            const mlc_status_t status = cache->insert(range, MLC_KIND_HOST, "", made);
            EXPECT_EQ(status == MLC_ERR_RANGE_OVERLAPS, crosses);
            if (status == MLC_OK) model.push_back(made);
        }
        for (const Address address : dice.probes(range)) {
            const Range asked = Range::at(address, 1 + dice.below(2) * dice.below(5000));
            EXPECT_EQ(cache->around(asked), innermost(asked)) << std::hex << address;
        }
    }
    EXPECT_GT(model.size(), 20U);
    for (Region* region : model) cache->unlink(*region);
    EXPECT_FALSE(cache->map().first_value(kMappable));
}

TEST_P(Model, AddressSetAgreesWithAPlainSet) {
    Dice dice(GetParam());
    AddressSet set;
    std::set<Address> model;
    for (int step = 0; step < 50000; ++step) {
        const Address address = 512 * (1 + dice.below(5000));
        if (dice.below(2) == 0) {
            ASSERT_TRUE(set.insert(address, address / 2));
            model.insert(address);
        } else {
            ASSERT_EQ(set.erase(address), model.erase(address) == 1 ? address / 2 : 0);
        }
    }
    std::set<Address> drained;
    while (const Address address = set.any()) {
        drained.insert(address);
        set.erase(address);
    }
    EXPECT_EQ(drained, model);
}

TEST(Attachments, StartZeroedAndBelongToOneRecord) {
    using Words = std::array<std::uint64_t, 4>;
    const CleanCache clean;
    const Lock lock(state_lock);
    for (int round = 0; round < 2; ++round) {
        for (std::uint64_t id = 1; id <= 1000; ++id) {
            Record* record =
                records.insert({Range::at(id * 512, 512), id, nullptr, MLC_KIND_DEVICE});
            ASSERT_EQ(record->attachment<Words>(), Words{});
            record->attachment<Words>().fill(id);
        }
        records.for_each(kMappable, [&](Record& record) MLC_REQUIRES(state_lock) {
            records.unlink(record);
            const std::uint64_t id = record.id();
            EXPECT_EQ(record.attachment<Words>(), (Words{id, id, id, id}));
            Records::destroy(record);
        });
    }
}

TEST(Memory, DoesNotGrowWithReservedAddressSpace) {
    const CleanCache clean;
    const Lock lock(state_lock);
    const std::size_t before = arena::bytes_taken();
    ASSERT_TRUE(territory.add(Range::at(0x123456789000, std::size_t{64} << 40)));
    EXPECT_LE(arena::bytes_taken() - before, 208U << 10);
}

TEST(Memory, IsSmallPerRecordAndFlatUnderChurn) {
    constexpr std::size_t kCount = 100000;
    Dice dice(7);
    const CleanCache clean;
    const Lock lock(state_lock);
    const std::size_t empty = arena::bytes_taken();
    std::size_t after_first_round = 0;
    Address next = Address{9} << 32;
    for (int round = 0; round < 3; ++round) {
        for (std::size_t i = 0; i < kCount; ++i) {
            const Range range = Range::at(next, 1 + dice.below(Address{1} << (6 + i % 11)));
            ASSERT_NE(records.insert({range, i + 1, nullptr, MLC_KIND_DEVICE}), nullptr);
            next = align_up(range.end, 512);
        }
        if (round == 0) after_first_round = arena::bytes_taken();
        records.for_each(kMappable,
                         [&](Record& record) MLC_REQUIRES(state_lock) { erase(record); });
    }
    EXPECT_LE((after_first_round - empty) / kCount + Record::kAttachmentBytes, 160U);
    EXPECT_LE(arena::bytes_taken() - after_first_round, 128U << 10);
}

TEST(Addresses, BeyondTheMapsDoNotAlias) {
    const CleanCache clean;
    const Range low = Range::at(0x7f0000000000, 4096);
    const Lock lock(state_lock);
    ASSERT_NE(records.insert({low, 1, nullptr, MLC_KIND_DEVICE}), nullptr);
    for (const unsigned bit : {47, 48, 56, 63}) {
        EXPECT_EQ(records.at(low.begin | Address{1} << bit), nullptr) << bit;
    }
}

#ifndef __SANITIZE_THREAD__  // there the fault would come under a lock that the writer needs
// Stops a reader at its first touch of an object's page, and runs a writer there.
class Ambush {
  public:
    Ambush(const void* object, std::function<void()> writer) {
        page_ = Range::at(address_of(object), 1);
        writer_ = std::move(writer);
        previous_ = std::signal(SIGSEGV, [](int) {
            std::signal(SIGSEGV, previous_);
            if (os::protect(page_, PROT_READ | PROT_WRITE)) writer_();
        });
        EXPECT_TRUE(os::protect(page_, PROT_NONE));
    }
    ~Ambush() { std::signal(SIGSEGV, previous_); }

  private:
    static inline Range page_;
    static inline std::function<void()> writer_;
    static inline void (*previous_)(int);
};

// The maps share their nodes, so a stale one can lead a reader of regions to anything at all.
TEST(Readers, FollowNoLinkOutOfWhatHasBeenReused) {
    const auto cache = std::make_unique<Regions>();
    const Range range = Range::at(Address{25} << 31, 1 << 20);  // in the middle of its table
    Region* region = nullptr;
    {
        const Lock lock(state_lock);
        ASSERT_EQ(cache->insert(range, MLC_KIND_HOST, "", region), MLC_OK);
    }
    const Ambush ambush(region, [&] {
        const Lock lock(state_lock);
        cache->unlink(*region);
        epoch.store(epoch.load() + 1);
        std::fill_n(reinterpret_cast<std::byte*>(region), sizeof *region, std::byte{0xe0});
    });
    EXPECT_EQ(read([&] { return cache->around(range); }), nullptr);
}
#endif

TEST(Readers, NeverFindAWideNodeAtAnotherLevel) {
    constexpr Address kBase = Address{13} << 32;
    const CleanCache clean;
    const auto* root = reinterpret_cast<const Shared<Entry>*>(&territory.map());
    const Lock lock(state_lock);
    std::set<arena::Offset> upper, lower;
    for (int step = 0; step < 1000; ++step) {
        ASSERT_TRUE(territory.add(Range::at(kBase, 1 << kPageShift)));
        const Entry node = root[kBase >> kRootShift].load().children()[0].load();
        upper.insert(node.offset());
        lower.insert(node.children()[0].load().offset());
        territory.remove(Range::at(kBase, 1 << kPageShift));
        ASSERT_TRUE(territory.add(Range::at(kBase, 1 << 16)));  // takes an upper node alone
        territory.remove(Range::at(kBase, 1 << 16));
    }
    EXPECT_TRUE(std::ranges::none_of(upper, [&](auto node) { return lower.contains(node); }));
}

// Every record's fields are a function of its id, so one that is torn or reused shows.
TEST(Readers, NeverSeeATornRecordNorMissAStandingOne) {
    constexpr Address kBase = Address{11} << 32;
    constexpr std::size_t kSlots = 48;
    const auto allocation = [](std::uint64_t id) {
        return Allocation{Range::at(kBase + id % kSlots * 1536, 1 + id % 1000), id, pointer_to(~id),
                          static_cast<mlc_kind_t>(2 + id % 3)};
    };
    const CleanCache clean;
    const Allocation standing = allocation(kSlots);
    {
        const Lock lock(state_lock);
        ASSERT_NE(records.insert(standing), nullptr);
    }

    std::atomic<bool> done{false};
    std::atomic<long> wrong{0};
    std::atomic<long> hits{0};
    const auto reader = [&] {
        for (std::size_t slot = 0; !done; slot = (slot + 1) % kSlots) {
            const Address address = kBase + slot * 1536;
            const Allocation seen = read([&] {
                const Record* record = records.at(address);
                if (slot % 8 == 1) std::this_thread::yield();  // lets the writer reuse it
                return record != nullptr ? record->allocation() : Allocation();
            });
            const Allocation right = allocation(seen.id);
            if (seen.exists()) ++hits;
            if (seen.exists() ? seen.range.begin != address || seen.range != right.range ||
                                    seen.kind != right.kind || seen.context != right.context
                              : slot == 0) {
                ++wrong;
            }
        }
    };
    std::jthread first(reader);
    std::jthread second(reader);
    Dice dice(5);
    const std::uint64_t steps = mlc::test::rounds_for(300000);
    for (std::uint64_t step = 1; step < steps || hits < 1000; ++step) {
        const Allocation next = allocation(step * kSlots + 1 + dice.below(kSlots - 1));
        const Lock lock(state_lock);
        if (Record* old = records.at(next.range.begin)) {
            erase(*old);
        } else {
            records.insert(next);
        }
    }
    done = true;
    first.join();
    second.join();
    EXPECT_EQ(wrong, 0);
}

}  // namespace
}  // namespace mlc::cache
