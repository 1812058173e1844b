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
    Unit unit;
    Number (*of)(const Rank&);
};

Number time_in_mpi(const Rank& rank) {
    constexpr double kLongest = 1e18;
    double seconds = 0;
    for (const Calls& calls : rank.calls) seconds += calls.seconds;
    return rank.calls.empty() ? Number() : Number(std::min(seconds * 1e6, kLongest));
}

constexpr MeasureKind kMeasures[] = {
    {"mpi_microseconds", "time in MPI", Unit::kMicroseconds, time_in_mpi},
    {"staged_bytes", "staged", Unit::kBytes,
     [](const Rank& it) { return it.by_path ? Number(it.by_path->staged_bytes()) : Number(); }},
    {"transferred_bytes", "transferred", Unit::kBytes,
     [](const Rank& it) { return it.by_path ? Number(it.by_path->total().bytes) : Number(); }},
    {"copies", "copies", Unit::kCount,
     [](const Rank& it) { return it.by_path ? Number(it.by_path->total().copies) : Number(); }},
    {"peak_device_bytes", "peak device memory", Unit::kBytes,
     [](const Rank& it) { return Number(it.peak_device_bytes); }},
    {"not_freed_bytes", "not freed", Unit::kBytes,
     [](const Rank& it) { return it.not_freed_bytes; }},
    {"driver_lookups", "driver lookups", Unit::kCount,
     [](const Rank& it) { return Number(it.driver_lookups); }},
};

// An outlier has over twice the median or under half of it, and differs by enough to matter.
// Of two ranks, neither is the odd one.
void find_outliers(Measure& measure) {
    std::ranges::stable_sort(measure.readings, {}, &Reading::value);
    if (measure.readings.size() < 3) return;
    const std::uint64_t median = measure.median();
    const std::uint64_t enough = measure.unit == Unit::kCount ? 1000 : 1'000'000;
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

// A message counts at its sender. What that left to its peer, the peer copied by IPC or a network
// card moved.
void count_once(Paths& paths) {
    const Traffic& ipc = paths[kIpc];
    const std::uint64_t fetched =
        std::min(ipc.bytes - std::min(ipc.bytes, ipc.sent_bytes), paths[kUnseen].sent_bytes);
    add_saturating(paths[kIpc].sent_bytes, fetched);
    paths[kUnseen].sent_bytes -= fetched;
    for (Traffic& traffic : paths) traffic.bytes = traffic.sent_bytes;
}

// Equal for the sites of one line, of which a compiler may have made several.
std::string key_of(const Site* site) {
    const Place place = site != nullptr ? site->place() : Place();
    return place.line != 0 ? place.file + ':' + std::to_string(place.line)
                           : std::to_string(reinterpret_cast<std::uintptr_t>(site));
}

bool is_fault(const Finding& finding) {
    return finding.code == "cpu-access" || finding.code == "unsynchronized";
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

void Calls::add(const Calls& more) {
    least_bytes = count == 0 ? more.least_bytes : std::min(least_bytes, more.least_bytes);
    most_bytes = std::max(most_bytes, more.most_bytes);
    add_saturating(count, more.count);
    add_saturating(bytes, more.bytes);
    seconds += more.seconds;
    for (const Way& way : more.ways) {
        const auto known = std::ranges::find_if(
            ways, [&](const Way& it) { return it.way == way.way && it.reason == way.reason; });
        Way& sum = known != ways.end() ? *known : ways.emplace_back(Way{way.way, way.reason});
        add_saturating(sum.buffers, way.buffers);
        add_saturating(sum.sent_bytes, way.sent_bytes);
        add_saturating(sum.received_bytes, way.received_bytes);
    }
}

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

Summary::Summary(const Job& job) {
    for (const Rank* rank : job) add(*rank);
    finish();
}

void Summary::add(const Rank& rank) {
    const std::size_t index = ranks.size();
    ranks.push_back(rank.identity);
    if (rank.run) {
        if (!run) run = rank.run;
        const double ended = std::max(run->ended(), rank.run->ended());
        run->started = std::min(run->started, rank.run->started);
        run->seconds = ended - run->started;
    }
    add(rank.calls, index);
    add_saturating(changed_calls, rank.changed_calls);
    add_saturating(spared_turns, rank.spared_turns);
    for (const auto& state : rank.states) states[state].push_back(index);
    for (const Finding& finding : rank.findings) add(finding, index);
    for (std::size_t i = 0; i < std::size(kMeasures); ++i) {
        const MeasureKind& kind = kMeasures[i];
        if (index == 0) measures.push_back({kind.key, kind.title, kind.unit});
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
    // Each unsynchronized call is a fault of its own. An allocator's line may serve many buffers.
    const std::string place = is_fault(finding) && finding.call_site != nullptr
                                  ? key_of(finding.call_site)
                                  : std::to_string(reinterpret_cast<std::uintptr_t>(finding.site));
    const auto [entry, is_new] =
        finding_index_.try_emplace({finding.code, finding.cause, place}, findings.size());
    if (is_new) findings.emplace_back();
    MergedFinding& merged = findings[entry->second];
    if (is_new || finding.cost > merged.worst.cost) {
        merged.worst = finding;
        merged.worst_rank = rank;
    }
    merged.cost += finding.cost;
    add_saturating(merged.sent_bytes, finding.sent_bytes);
    add_saturating(merged.received_bytes, finding.received_bytes);
    if (is_new || merged.members.back() != rank) merged.members.push_back(rank);
}

void Summary::add(const std::vector<Calls>& rows, std::size_t rank) {
    std::map<std::size_t, double> seconds;
    for (const Calls& row : rows) {
        const auto [entry, is_new] =
            call_index_.try_emplace({row.name, key_of(row.site)}, calls.size());
        if (is_new) calls.push_back({{row.name, row.site}});
        calls[entry->second].add(row);
        all_calls.add(row);
        seconds[entry->second] += row.seconds;
    }
    for (const auto& [index, own] : seconds) {
        calls[index].most_seconds = std::max(calls[index].most_seconds, own);
        calls[index].members.push_back(rank);
    }
}

void Summary::finish() {
    std::ranges::stable_sort(calls, std::greater(), &MergedCalls::seconds);
    if (run) {
        count_once(by_path);
        for (auto& row : by_site) count_once(row.second);
        for (auto& row : by_region) count_once(row.second);
    }
    // A fault is worse than any delay, on however many ranks.
    std::ranges::stable_sort(findings, std::greater(), [](const MergedFinding& it) {
        return std::tuple(is_fault(it.worst), it.cost, it.members.size());
    });
    const auto weight = [](const auto& row) {
        return std::pair(row.second.staged_bytes(), row.second.total().bytes);
    };
    std::ranges::stable_sort(by_site, std::greater(), weight);
    std::ranges::stable_sort(by_region, std::greater(), weight);
    std::erase_if(measures, [](const Measure& it) { return it.readings.empty(); });
    for (Measure& measure : measures) find_outliers(measure);
    note_gaps();
    if (!run && ranks_with_transfers > 1)
        notes.emplace_back("these reports are from release 0.2, so a message counts at both ends");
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
