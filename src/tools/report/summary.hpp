// What the ranks' reports add up to. Of each rank it keeps only its name and a few numbers.
#pragma once

#include "tools/report/rank.hpp"

namespace mlc::tools::merged {

using Members = std::vector<std::size_t>;  // indexes of Summary::ranks, ascending

struct MergedFinding {
    Finding worst;  // in the words of the rank that it cost most
    std::size_t worst_rank = 0;
    double cost = 0;  // of all ranks together
    Members members;
};

struct Reading {
    std::uint64_t value = 0;
    std::size_t rank = 0;
};

// One number of each rank.
struct Measure {
    const char* key;
    const char* title;
    bool is_bytes;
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

struct Skipped {
    std::string path;
    std::string reason;
};

class Summary {
  public:
    void add(const Rank& rank);

    // Fills the lists that are in order. Call it once, after the last rank.
    void finish();

    // "ranks 0-3, 7", and how many more if they are many.
    std::string name(const Members& members) const;
    // "rank 7 on node2"
    std::string name(std::size_t rank) const;

    Sites sites;
    std::vector<Identity> ranks;
    std::map<std::pair<std::string, std::string>, Members> states;
    std::vector<MergedFinding> findings;  // worst first
    std::vector<Measure> measures;
    Paths by_path{};
    std::size_t ranks_with_transfers = 0;
    std::vector<std::pair<const Site*, Paths>> by_site;  // most staged bytes first, then most bytes
    std::vector<std::pair<std::string, Paths>> by_region;  // likewise
    MemoryCurve memory;
    std::vector<Skipped> skipped;
    std::vector<std::string> notes;  // what the summary lacks

  private:
    void add(const Finding& finding, std::size_t rank);
    void note_gaps();

    std::map<std::pair<std::string, const Site*>, std::size_t> finding_index_;
    std::map<const Site*, std::size_t> site_index_;
    std::map<std::string, std::size_t> region_index_;
};

}  // namespace mlc::tools::merged
