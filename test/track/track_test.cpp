// The states of a record, the edges between them, and the checks of a debug build.
#include <sys/mman.h>
#include <unistd.h>

#include <fstream>
#include <iterator>
#include <set>

#include "base/log.hpp"
#include "track/fixture.hpp"

namespace mlc::track::test {
namespace {

using enum State;

std::string trace_of(void (*scenario)()) {
    const int file = memfd_create("trace", 0);
    const int saved = dup(STDERR_FILENO);
    dup2(file, STDERR_FILENO);
    const mlc_log_level_t level = log_level.exchange(MLC_LOG_TRACE);
    scenario();
    log_level = level;
    dup2(saved, STDERR_FILENO);
    close(saved);
    std::ifstream stream("/proc/self/fd/" + std::to_string(file));
    close(file);
    return {std::istreambuf_iterator<char>(stream), {}};
}

// Runs `action` while the oldest record of each group is sampled.
void while_sampled(Action action) {
    FakeDriver::after_id_check = std::move(action);
    destroy_context(nullptr, succeeds());
}

void unmap(Address base) { driver.destroy_and_unmap(Range::at(base, kLength)); }

mlc_region_t register_graph_memory() {
    return register_range(driver.create({.origin = MLC_ORIGIN_GRAPH}).range);
}

// A scenario, and every state that the record with id 1 goes through in it.
struct Life {
    const char* what;
    std::vector<State> states;
    void (*scenario)();
};

const Life kLives[] = {
    {"a free", {kLive, kFreeing, kRemoved}, [] { free_at(allocate()); }},
    {"a failed free",
     {kLive, kFreeing, kLive},
     [] { free_allocation(allocate(), Outcome::kFreed, fails()); }},
    {"a failed free that is announced",
     {kLive, kFreeing, kUnverified, kLive},
     [] {
         const Listener listener;
         free_allocation(allocate(), Outcome::kFreed, fails());
     }},
    {"a queued free",
     {kLive, kFreeing, kFreeQueued, kRemoved},
     [] {
         free_allocation(allocate(), Outcome::kQueued, succeeds());
         unmap(slot(0));
     }},
    {"an unseen free, and a successor",
     {kLive, kStale, kAnnouncing, kRemoved},
     [] {
         driver.destroy(allocate());
         allocate();
     }},
    {"an unseen free that unmaps",
     {kLive, kUnverified, kUnverified, kStale, kAnnouncing, kRemoved},
     [] {
         unmap(allocate());
         flush_pending_events();
     }},
    {"an unseen free that a lookup confirms",
     {kLive, kUnverified, kStale, kStale, kAnnouncing, kRemoved},
     [] {
         unmap(allocate());
         look_up(slot(0));
         flush_pending_events();
     }},
    {"a false alarm",
     {kLive, kUnverified, kUnverified, kLive},
     [] {
         distrust_records_in(Range::at(allocate(), 1));
         flush_pending_events();
     }},
    {"a free after a false alarm",
     {kLive, kUnverified, kFreeing, kRemoved},
     [] {
         distrust_records_in(Range::at(allocate(), 1));
         free_at(slot(0));
     }},
    {"another context's end",
     {kLive, kSampled, kLive},
     [] {
         allocate();
         release_for_good(handle(2));
     }},
    {"its context's end",
     {kLive, kSampled, kStale, kAnnouncing, kRemoved},
     [] {
         allocate();
         release_for_good(handle(1));
     }},
    {"a free of a sample",
     {kLive, kSampled, kFreeing, kRemoved},
     [] {
         allocate();
         while_sampled([] { free_at(slot(0)); });
     }},
    {"an unmapping of a sample",
     {kLive, kSampled, kUnverified, kStale, kAnnouncing, kRemoved},
     [] {
         allocate();
         while_sampled([] { unmap(slot(0)); });
     }},
    {"the end of the region that vouched for it",
     {kLive, kRemoved},
     [] { deregister_region(register_graph_memory()); }},
    {"the same, for a sample",
     {kLive, kSampled, kRemoved},
     [] { while_sampled([region = register_graph_memory()] { deregister_region(region); }); }},
    {"the same, after a false alarm",
     {kLive, kUnverified, kRemoved},
     [] {
         const mlc_region_t region = register_graph_memory();
         distrust_records_in(Range::at(slot(0), 1));
         deregister_region(region);
     }},
};

using States = Track;

TEST_F(States, EachScenarioTakesItsEdges) {
    for (const Life& life : kLives) {
        std::string expected;
        State before = kNew;
        for (const State state : life.states) {
            expected +=
                std::string(name_of(std::exchange(before, state))) + " -> " + name_of(state) + "\n";
        }
        std::string taken;
        std::istringstream lines(trace_of(life.scenario));
        for (std::string line; std::getline(lines, line);) {
            const std::string_view mark = " id 1: ";
            const std::size_t at = line.find(mark);
            if (at != std::string::npos) taken += line.substr(at + mark.size()) + "\n";
        }
        EXPECT_EQ(taken, expected) << life.what;
        forget_everything();
    }
}

TEST_F(States, TheScenariosTakeEveryEdgeAndNoOther) {
    std::set<std::pair<State, State>> taken;
    for (const Life& life : kLives) {
        State before = kNew;
        for (const State state : life.states) taken.emplace(std::exchange(before, state), state);
    }
    constexpr int kStates = static_cast<int>(kRemoved) + 1;
    for (int pair = 0; pair < kStates * kStates; ++pair) {
        const auto from = static_cast<State>(pair / kStates);
        const auto to = static_cast<State>(pair % kStates);
        EXPECT_EQ(is_edge(from, to), taken.contains({from, to}))
            << name_of(from) << " -> " << name_of(to);
    }
}

TEST_F(States, TheCheckerCountsRecordsInEveryList) {
    allocate();
    free_allocation(allocate(), Outcome::kQueued, succeeds());
    allocate({.base = slot(9)});
    unmap(allocate());
    free_allocation(slot(9), Outcome::kFreed, fails([] { EXPECT_EQ(count_records(), 4U); }));
    EXPECT_EQ(count_records(), 3U);
}

#ifdef MLC_DEBUG
// Does `damage` to the second of two records, and then runs the checker.
void corrupt(void (*damage)(Record&)) {
    allocate();
    const Address base = allocate();
    const Lock lock(state_lock);
    damage(*cache::records.at(base));
    check_invariants();
}

TEST_F(States, ADebugBuildStopsAtAnIllegalEdge) {
    EXPECT_DEATH(corrupt([](Record& record) MLC_UNANALYSED { set_state(record, kFreeQueued); }),
                 "is_edge");
    EXPECT_DEATH(corrupt([](Record& record) MLC_UNANALYSED { set_state(record, kFreeing); }),
                 "is_held");
}

TEST_F(States, ADebugBuildFindsACorruptedList) {
    EXPECT_DEATH(corrupt([](Record& record) MLC_UNANALYSED { tracking(record).previous = 0; }),
                 "previous");
    EXPECT_DEATH(
        corrupt([](Record& record) MLC_UNANALYSED { group_of(record).live.remove(record); }),
        "live");
    EXPECT_DEATH(corrupt([](Record& record) MLC_UNANALYSED { ++group_of(record).members; }),
                 "members");
    EXPECT_DEATH(corrupt([](Record& record) MLC_UNANALYSED { cache::records.hide(record); }),
                 "is_visible");
}
#endif

}  // namespace
}  // namespace mlc::track::test
