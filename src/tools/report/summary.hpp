// What the reports of one job's ranks add up to.
#pragma once

#include <tuple>

#include "tools/report/jobs.hpp"

namespace mlc::tools::merged {

using Members = std::vector<std::size_t>;  // indexes of Summary::ranks, ascending

struct MergedFinding {
    Finding worst;  // in the words of the rank that it cost most
    std::size_t worst_rank = 0;
    double cost = 0;  // of all ranks together
    std::uint64_t sent_bytes = 0;
    std::uint64_t received_bytes = 0;
    Members members;

    // Both ends of a message may have the finding.
    std::uint64_t bytes() const { return std::max(sent_bytes, received_bytes); }
};

struct MergedCalls : Calls {
    double most_seconds = 0;  // in one rank
    Members members = {};
};

struct Reading {
    std::uint64_t value = 0;
    std::size_t rank = 0;
};

enum class Unit { kCount, kBytes, kMicroseconds };

// One number of each rank.
struct Measure {
    const char* key;
    const char* title;
    Unit unit;
    std::vector<Reading> readings = {};  // ascending, once the summary is finished
    std::vector<Reading> outliers = {};  // farthest from the median first

    std::uint64_t median() const { return readings[(readings.size() - 1) / 2].value; }
};

// Live device memory in equal steps of time, which double in length whenever a rank outlasts them.
class MemoryCurve {
  public:
    struct Step {
        std::uint64_t most = 0;  // that any rank held during the step
        double sum = 0;          // at its start, over the ranks that were running
        std::size_t running = 0;

        double mean() const { return sum / static_cast<double>(running); }
    };

    void add(const std::vector<Sample>& samples);
    const std::vector<Step>& steps() const { return steps_; }
    double seconds_at(std::size_t step) const { return step_seconds_ * static_cast<double>(step); }

  private:
    static constexpr std::size_t kMostSteps = 256;

    void double_the_step();

    double step_seconds_ = 1.0 / 8192;
    std::vector<Step> steps_;
};

class Summary {
  public:
    // The sites must have been resolved.
    explicit Summary(const Job& job);

    // "ranks 0-3, 7", and how many more if they are many.
    std::string name(const Members& members) const;
    // "rank 7 on node2"
    std::string name(std::size_t rank) const;

    std::optional<Run> run;  // from the first start to the last end
    std::vector<Identity> ranks;
    std::map<std::pair<std::string, std::string>, Members> states;
    std::vector<MergedFinding> findings;  // worst first
    std::vector<MergedCalls> calls;       // the longest time first
    Calls all_calls;
    std::uint64_t changed_calls = 0;
    std::uint64_t spared_turns = 0;
    std::vector<Measure> measures;
    Paths by_path{};  // with each message's bytes once, as in the next two
    std::size_t ranks_with_transfers = 0;
    std::vector<std::pair<const Site*, Paths>> by_site;  // most staged bytes first, then most bytes
    std::vector<std::pair<std::string, Paths>> by_region;  // likewise
    MemoryCurve memory;
    std::vector<std::string> notes;  // what the summary lacks

  private:
    void add(const Rank& rank);
    void add(const Finding& finding, std::size_t rank);
    void add(const std::vector<Calls>& rows, std::size_t rank);
    void finish();
    void note_gaps();

    std::map<std::tuple<std::string, std::string, std::string>, std::size_t> finding_index_;
    std::map<std::pair<std::string, std::string>, std::size_t> call_index_;
    std::map<const Site*, std::size_t> site_index_;
    std::map<std::string, std::size_t> region_index_;
};

}  // namespace mlc::tools::merged
