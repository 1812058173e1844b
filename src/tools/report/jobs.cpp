#include "tools/report/jobs.hpp"

#include <algorithm>
#include <set>

namespace mlc::tools::merged {
namespace {

// Hydra gives a job no name that reaches beyond a node, and other launchers' names can recur.
class Gathering {
  public:
    bool has_node_of(const Rank& rank) const {
        const auto node = nodes_.find(rank.identity.host);
        return node != nodes_.end() && node->second == rank.run->on_node && name_ == rank.run->name;
    }

    bool has_room_for(const Rank& rank) const {
        constexpr double kMostSkew = 60;  // between the starts of a job's ranks, by their clocks
        const std::optional<std::uint64_t> number = rank.identity.rank;
        if (name_ != rank.run->name || nodes_.contains(rank.identity.host)) return false;
        if (!number) return !name_.empty() || rank.run->started <= ended_;
        return !numbers_.contains(*number) &&
               (!name_.empty() || rank.run->started <= ended_ + kMostSkew);
    }

    void add(const Rank& rank) {
        ranks.push_back(&rank);
        name_ = rank.run->name;
        ended_ = std::max(ended_, rank.run->ended());
        if (rank.identity.rank) numbers_.insert(*rank.identity.rank);
        if (!rank.run->on_node.empty()) nodes_.emplace(rank.identity.host, rank.run->on_node);
    }

    Job ranks;

  private:
    std::string name_;
    double ended_ = 0;
    std::set<std::uint64_t> numbers_;
    std::map<std::string, std::string> nodes_;  // by host
};

}  // namespace

std::vector<Job> split_into_jobs(const std::vector<Rank>& ranks) {
    Job dated;
    Job undated;
    for (const Rank& rank : ranks) (rank.run ? dated : undated).push_back(&rank);
    std::ranges::stable_sort(dated, {}, [](const Rank* it) { return it->run->started; });

    std::vector<Gathering> found;
    for (const Rank* rank : dated) {
        auto job = std::find_if(found.rbegin(), found.rend(),
                                [&](auto& it) { return it.has_node_of(*rank); });
        if (job == found.rend())
            job = std::find_if(found.rbegin(), found.rend(),
                               [&](auto& it) { return it.has_room_for(*rank); });
        (job != found.rend() ? *job : found.emplace_back()).add(*rank);
    }

    std::vector<Job> jobs(found.size());
    std::ranges::transform(found, jobs.rbegin(), [](const auto& job) { return job.ranks; });
    if (!undated.empty()) jobs.push_back(undated);
    for (Job& job : jobs)
        std::ranges::stable_sort(job, {}, [](const Rank* it) { return it->identity.rank; });
    return jobs;
}

}  // namespace mlc::tools::merged
