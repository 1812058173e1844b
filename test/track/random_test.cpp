// Seeded random programs. The model is the fake driver's table: lookups must agree with it, and so
// must the set of allocations that a subscription has heard begin and not end.
#include <deque>
#include <optional>
#include <random>
#include <set>

#include "support/effort.hpp"
#include "track/fixture.hpp"

namespace mlc::track::test {
namespace {

using Ids = std::set<std::uint64_t>;

// One thread's share of a program. It has a context of its own, and shares the addresses.
class Actor {
  public:
    // With `nests`, further steps run at the narrow moments of a step, and in its handlers.
    Actor(unsigned seed, void* context, bool nests)
        : dice_(seed), context_(context), nests_(nests) {}

    void step() {
        FakeDriver::after_describe = FakeDriver::after_id_check = [this] { narrow_moment(); };
        const unsigned choice = below(100);
        if (choice < 28) return allocate_one();
        if (choice < 48) return free_one();
        if (choice < 80) return look_up_one();
        if (choice < 86) return register_one();
        if (choice < 91) return tear_down();
        if (choice < 94) return release_one_reference([&] { narrow_moment(); });
        if (choice < 97) return free_unseen();
        if (depth_ == 0) toggle_subscription();
    }

    // Only while no call is in flight on any thread.
    void expect_agreement() {
        FakeDriver::after_describe = FakeDriver::after_id_check = nullptr;
        const bool nests = std::exchange(nests_, false);
        free_at(kHostMemory);  // fails, but raises the late frees that nobody has claimed
        Ids live;
        for (const auto& [base, allocation] : driver.all()) live.insert(allocation.id);
        if (subscription_) {
            EXPECT_EQ(heard_, live);
        }
        for (unsigned index = 0; index < kSlotsInUse; ++index) {
            const std::uint64_t id = peek(slot(index)).id;
            EXPECT_TRUE(id == 0 || id == driver.at(slot(index)).id) << "slot " << index;
        }
        std::erase_if(regions_, [&](const auto& each) {
            const auto [id, region] = each;
            EXPECT_EQ(region_info(region)->expired != 0, !live.contains(id)) << "id " << id;
            return !live.contains(id) && deregister_region(region) == MLC_OK;
        });
        nests_ = nests;
    }

    void finish() {
        nests_ = false;
        if (subscription_) toggle_subscription();
        for (const auto& [id, region] : regions_) EXPECT_EQ(deregister_region(region), MLC_OK);
    }

  private:
    static constexpr std::size_t kBufferLength = 5000;
    static constexpr unsigned kMostBuffers = 8;
    static constexpr unsigned kSlotsInUse = 48;

    unsigned below(unsigned limit) { return dice_() % limit; }

    void narrow_moment() {
        if (!nests_) return std::this_thread::yield();
        count_records();
        if (depth_ == 3 || below(2) == 0) return;
        ++depth_;
        step();
        --depth_;
    }

    // No correct program ends a context while it allocates or registers in it, or the reverse.
    void using_the_context(const Action& action) {
        if (is_ending_) return;
        ++users_;
        action();
        --users_;
    }

    // Takes a buffer out of the other steps' reach.
    std::optional<Allocation> take_buffer() {
        if (buffers_.empty()) return std::nullopt;
        std::swap(buffers_[below(buffers_.size())], buffers_.back());
        const Allocation taken = buffers_.back();
        buffers_.pop_back();
        return driver.at(taken.range.begin).id == taken.id ? std::optional(taken) : std::nullopt;
    }

    void allocate_one() {
        constexpr mlc_origin_t kOrigins[] = {MLC_ORIGIN_PLAIN,    MLC_ORIGIN_PLAIN,
                                             MLC_ORIGIN_POOL,     MLC_ORIGIN_VMM,
                                             MLC_ORIGIN_VARIABLE, MLC_ORIGIN_IPC_IMPORT};
        if (buffers_.size() >= kMostBuffers) return;
        using_the_context([&] {
            const Allocation made = driver.create({.origin = kOrigins[below(std::size(kOrigins))],
                                                   .context = context_,
                                                   .length = kBufferLength});
            narrow_moment();
            note(made);
            buffers_.push_back(made);
        });
    }

    void free_one() {
        const std::optional<Allocation> buffer = take_buffer();
        if (!buffer) return;
        const bool is_refused = below(4) == 0;
        const auto forward = [&] {
            narrow_moment();
            const bool freed = !is_refused && driver.at(buffer->range.begin).id == buffer->id &&
                               driver.destroy(buffer->range.begin);
            narrow_moment();
            return freed;
        };
        using_the_context([&] {
            if (buffer->origin == MLC_ORIGIN_VMM) return free_mappings(buffer->range, forward);
            if (buffer->origin == MLC_ORIGIN_VARIABLE) return destroy_owners({}, forward);
            free_allocation(buffer->range.begin, Outcome::kFreed, forward);
        });
        if (is_refused || is_ending_) buffers_.push_back(*buffer);
    }

    void free_unseen() {
        const std::optional<Allocation> buffer = take_buffer();
        if (!buffer) return;
        if (buffer->origin == MLC_ORIGIN_POOL) return buffers_.push_back(*buffer);
        driver.destroy_and_unmap(buffer->range);
    }

    void look_up_one() {
        const Address address = slot(below(kSlotsInUse / 2)) + below(kBufferLength);
        const Allocation before = driver.at(address);
        const Allocation answer = look_up(address);
        if (before.exists() && before.id == driver.at(address).id) {
            EXPECT_EQ(answer.id, before.id);
            EXPECT_TRUE(answer.range == before.range);
        }
    }

    void register_one() {
        const std::optional<Allocation> buffer = take_buffer();
        if (!buffer) return;
        if (!regions_.contains(buffer->id)) {
            using_the_context([&] { regions_[buffer->id] = register_range(buffer->range); });
        }
        buffers_.push_back(*buffer);
    }

    void tear_down() {
        const auto wait = [&] { narrow_moment(); };
        if (users_ != 0 || is_ending_ || below(2) == 0) {
            return destroy_context(nullptr, succeeds(wait));  // of a context that has no memory
        }
        is_ending_ = true;
        const auto afterwards = [&] {
            is_ending_ = false;
            narrow_moment();
        };
        if (below(2) == 0) return release_for_good(context_, afterwards);
        destroy_context(context_, succeeds([&] {
                            narrow_moment();
                            driver.destroy_context(context_);
                            afterwards();
                        }));
    }

    void toggle_subscription() {
        if (subscription_) {
            event::unsubscribe(*std::exchange(subscription_, std::nullopt));
            return heard_.clear();
        }
        subscription_ = subscribe({sizeof(mlc_subscription_attr_t), hear, this, kAllocsAndFrees,
                                   MLC_SUBSCRIBE_REPLAY, 0});
    }

    static void hear(const mlc_event_t* event, void* self) {
        static_cast<Actor*>(self)->judge(*event);
    }

    void judge(const mlc_event_t& event) {
        {
            const std::lock_guard lock(mutex_);
            const std::uint64_t id = event.info->id;
            if (event.type == MLC_EVENT_ALLOC) {
                EXPECT_TRUE(heard_.insert(id).second) << "a second alloc of id " << id;
            } else {
                EXPECT_EQ(heard_.erase(id), 1U) << "a free without an alloc, of id " << id;
            }
        }
        if (nests_) narrow_moment();
    }

    std::mt19937 dice_;
    void* context_;
    bool nests_;
    unsigned depth_ = 0;
    unsigned users_ = 0;
    bool is_ending_ = false;
    std::vector<Allocation> buffers_;
    std::map<std::uint64_t, mlc_region_t> regions_;  // by the id of the buffer beneath
    std::optional<mlc_subscription_t> subscription_;
    std::mutex mutex_;
    Ids heard_;
};

class RandomPrograms : public Track {
  protected:
    // Runs `program` with each seed, in both modes that have hooks. --gtest_random_seed=N gives
    // other seeds.
    static void with_seeds(unsigned count, void (*program)(unsigned seed)) {
        const unsigned first = testing::GTEST_FLAG(random_seed) * count;
        for (unsigned seed = first; seed < first + count && !HasFailure(); ++seed) {
            SCOPED_TRACE("seed " + std::to_string(seed));
            set_mode(seed % 4 == 3 ? kReloc : kBistro);
            program(seed);
            forget_everything();
        }
    }
};

TEST_F(RandomPrograms, CallsWithinCallsAgreeWithTheDriver) {
    with_seeds(mlc::test::rounds_for(40), [](unsigned seed) {
        Actor actor(seed, handle(1), true);
        for (int i = 0; i < 300 && !HasFailure(); ++i) {
            actor.step();
            count_records();
            if (i % 4 == 0) actor.expect_agreement();
        }
        actor.finish();
    });
}

TEST_F(RandomPrograms, ThreadsAgreeWithTheDriver) {
    with_seeds(mlc::test::rounds_for(8), [](unsigned seed) {
        constexpr unsigned kThreads = 4;
        std::deque<Actor> actors;
        for (unsigned i = 0; i < kThreads; ++i) {
            actors.emplace_back(seed * kThreads + i, handle(1 + i), false);
        }
        for (int round = 0; round < 10 && !HasFailure(); ++round) {
            std::vector<std::jthread> threads;
            for (Actor& actor : actors) {
                threads.emplace_back([&actor] {
                    for (int i = 0; i < 50; ++i) {
                        actor.step();
                        count_records();
                    }
                });
            }
            threads.clear();
            for (Actor& actor : actors) actor.expect_agreement();
        }
        for (Actor& actor : actors) actor.finish();
    });
}

}  // namespace
}  // namespace mlc::track::test
