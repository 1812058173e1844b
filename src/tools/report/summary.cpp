#include "tools/report/summary.hpp"

#include <algorithm>
#include <functional>
#include <tuple>

namespace mlc::tools::merged {
namespace {

using Number = std::optional<std::uint64_t>;

struct MeasureKind {
    const char* key;
    const char* title;
    bool is_bytes;
    Number (*of)(const Rank&);
};

constexpr MeasureKind kMeasures[] = {
    {"staged_bytes", "staged", true,
     [](const Rank& it) { return it.by_path ? Number(it.by_path->staged_bytes()) : Number(); }},
    {"transferred_bytes", "transferred", true,
     [](const Rank& it) { return it.by_path ? Number(it.by_path->total().bytes) : Number(); }},
    {"copies", "copies", false,
     [](const Rank& it) { return it.by_path ? Number(it.by_path->total().copies) : Number(); }},
    {"peak_device_bytes", "peak device memory", true,
     [](const Rank& it) { return Number(it.peak_device_bytes); }},
    {"not_freed_bytes", "not freed", true,
     [](const Rank& it) { return Number(it.not_freed_bytes); }},
    {"driver_lookups", "driver lookups", false,
     [](const Rank& it) { return Number(it.driver_lookups); }},
};

// An outlier has over twice the median or under half of it, and differs by enough to matter.
// Of two ranks, neither is the odd one.
void find_outliers(Measure& measure) {
    std::ranges::stable_sort(measure.readings, {}, &Reading::value);
    if (measure.readings.size() < 3) return;
    const std::uint64_t median = measure.median();
    const std::uint64_t enough = measure.is_bytes ? 1 << 20 : 1000;
    const auto distance = [&](const Reading& it) {
        return std::max(it.value, median) - std::min(it.value, median);
    };
    for (const Reading& it : measure.readings) {
        if (distance(it) > std::min(it.value, median) && distance(it) >= enough) {
            measure.outliers.push_back(it);
        }
    }
    std::ranges::stable_sort(measure.outliers, std::greater(), distance);
}

template <class Key>
void add_rows(const std::vector<std::pair<Key, Paths>>& rows, std::map<Key, std::size_t>& index,
              std::vector<std::pair<Key, Paths>>& sums) {
    for (const auto& [key, paths] : rows) {
        const auto [entry, is_new] = index.try_emplace(key, sums.size());
        if (is_new) sums.emplace_back(key, Paths{});
        sums[entry->second].second.add(paths);
    }
}

using Span = std::pair<std::uint64_t, std::uint64_t>;  // the first and the last

std::vector<Span> spans_of(std::vector<std::uint64_t> numbers) {
    std::ranges::sort(numbers);
    std::vector<Span> spans;
    for (const std::uint64_t number : numbers) {
        if (spans.empty() || number - spans.back().second > 1) spans.emplace_back(number, number);
        spans.back().second = number;
    }
    return spans;
}

std::string list(const char* one, const char* several, const std::vector<Span>& spans) {
    constexpr std::size_t kMostShown = 8;
    std::string text = spans.size() == 1 && spans[0].first == spans[0].second ? one : several;
    std::uint64_t more = 0;
    for (std::size_t i = 0; i < spans.size(); ++i) {
        const auto [first, last] = spans[i];
        if (i >= kMostShown) {
            more += last - first + 1;
            continue;
        }
        text.append(i == 0 ? " " : ", ").append(std::to_string(first));
        if (last != first) text.append("-").append(std::to_string(last));
    }
    return more == 0 ? text : text + " and " + std::to_string(more) + " more";
}

}  // namespace

void MemoryCurve::double_the_step() {
    for (std::size_t i = 0; i < steps_.size(); i += 2) {
        Step joined = steps_[i];
        if (i + 1 < steps_.size()) joined.most = std::max(joined.most, steps_[i + 1].most);
        steps_[i / 2] = joined;
    }
    steps_.resize((steps_.size() + 1) / 2);
    step_seconds_ *= 2;
}

void MemoryCurve::add(const std::vector<Sample>& samples) {
    if (samples.empty()) return;
    while (samples.back().seconds >= seconds_at(kMostSteps)) double_the_step();

    std::uint64_t live = 0;
    auto next = samples.begin();
    for (std::size_t i = 0; next != samples.end(); ++i) {
        if (i == steps_.size()) steps_.emplace_back();
        Step& step = steps_[i];
        step.sum += static_cast<double>(live);
        ++step.running;
        step.most = std::max(step.most, live);
        for (; next != samples.end() && next->seconds < seconds_at(i + 1); ++next) {
            live = next->bytes;
            step.most = std::max(step.most, live);
        }
    }
}

void Summary::add(const Rank& rank) {
    const std::size_t index = ranks.size();
    ranks.push_back(rank.identity);
    for (const auto& state : rank.states) states[state].push_back(index);
    for (const Finding& finding : rank.findings) add(finding, index);
    for (std::size_t i = 0; i < std::size(kMeasures); ++i) {
        const MeasureKind& kind = kMeasures[i];
        if (index == 0) measures.push_back({kind.key, kind.title, kind.is_bytes});
        if (const Number value = kind.of(rank)) measures[i].readings.push_back({*value, index});
    }
    if (rank.by_path) {
        by_path.add(*rank.by_path);
        ++ranks_with_transfers;
    }
    add_rows(rank.by_site, site_index_, by_site);
    add_rows(rank.by_region, region_index_, by_region);
    memory.add(rank.memory_over_time);
}

void Summary::add(const Finding& finding, std::size_t rank) {
    const auto [entry, is_new] =
        finding_index_.try_emplace({finding.code, finding.site}, findings.size());
    if (is_new) findings.emplace_back();
    MergedFinding& merged = findings[entry->second];
    if (is_new || finding.cost > merged.worst.cost) {
        merged.worst = finding;
        merged.worst_rank = rank;
    }
    merged.cost += finding.cost;
    if (is_new || merged.members.back() != rank) merged.members.push_back(rank);
}

void Summary::finish() {
    // A death is worse than any delay, on however many ranks.
    std::ranges::stable_sort(findings, std::greater(), [](const MergedFinding& it) {
        return std::tuple(it.worst.code == "cpu-access", it.cost, it.members.size());
    });
    const auto weight = [](const auto& row) {
        return std::pair(row.second.staged_bytes(), row.second.total().bytes);
    };
    std::ranges::stable_sort(by_site, std::greater(), weight);
    std::ranges::stable_sort(by_region, std::greater(), weight);
    std::erase_if(measures, [](const Measure& it) { return it.readings.empty(); });
    for (Measure& measure : measures) find_outliers(measure);
    note_gaps();
}

void Summary::note_gaps() {
    std::map<std::uint64_t, std::size_t> reports;
    for (const Identity& it : ranks) {
        if (it.rank) ++reports[*it.rank];
    }
    std::vector<Span> missing;
    std::vector<std::uint64_t> repeated;
    std::uint64_t expected = 0;
    for (const auto& [rank, count] : reports) {
        if (rank != expected) missing.emplace_back(expected, rank - 1);
        if (count > 1) repeated.push_back(rank);
        expected = rank + 1;
    }
    if (!missing.empty()) notes.push_back("no report from " + list("rank", "ranks", missing));
    if (!repeated.empty()) {
        notes.push_back("several reports from " + list("rank", "ranks", spans_of(repeated)) +
                        ": these may be the files of several jobs");
    }
    if (const std::size_t blind = ranks.size() - ranks_with_transfers; blind != 0) {
        notes.push_back("transfers are unknown for " + std::to_string(blind) +
                        " of the reports: they were not watched, or memlocus was 0.1");
    }
}

std::string Summary::name(const Members& members) const {
    std::vector<std::uint64_t> numbers, processes;
    for (const std::size_t member : members) {
        const Identity& it = ranks[member];
        (it.rank ? numbers : processes).push_back(it.rank.value_or(it.process));
    }
    std::string text = numbers.empty() ? "" : list("rank", "ranks", spans_of(numbers));
    if (processes.empty()) return text;
    return text + (text.empty() ? "" : "; ") + list("process", "processes", spans_of(processes));
}

std::string Summary::name(std::size_t rank) const {
    const std::string& host = ranks[rank].host;
    return name(Members{rank}) + (host.empty() ? "" : " on " + host);
}

}  // namespace mlc::tools::merged
