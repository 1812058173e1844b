#include "tools/report/tables.hpp"

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <ctime>

#include "base/changes.hpp"
#include "base/strings.hpp"

namespace mlc::tools::merged {
namespace {

constexpr std::size_t kMostRows = 10;
constexpr std::size_t kMostFindings = 20;
constexpr std::size_t kMostOutliers = 5;  // for each measure
constexpr std::size_t kMostCallers = 2;

std::string and_more(std::size_t count) {
    return "and " + std::to_string(count) + " more, which --json lists";
}

std::string size(std::uint64_t bytes) { return in_units(static_cast<double>(bytes)); }

std::string amount(const Measure& measure, std::uint64_t value) {
    if (measure.unit == Unit::kMicroseconds) return in_time(static_cast<double>(value) / 1e6);
    return measure.unit == Unit::kBytes ? size(value) : std::to_string(value);
}

std::string describe_place(const Frame& frame, const Place& place) {
    const std::string where = place.line != 0 ? place.file + ":" + std::to_string(place.line)
                                              : frame.object + "+" + hex(frame.offset);
    return place.function.empty() ? where : place.function + " (" + where + ")";
}

std::string describe_frame(const Frame& frame) { return describe_place(frame, frame.place); }

std::string describe_site(const Site& site) {
    if (site.script.line != 0) return describe_place(site.frames.front(), site.script);
    const Frame* own = site.own_frame();
    return describe_frame(own != nullptr ? *own : site.frames.front());
}

// The first of the program's own calls that led to the site.
std::vector<std::string> callers_of(const Site& site) {
    std::vector<std::string> callers;
    const Frame* own = site.script.line == 0 ? site.own_frame() : nullptr;
    for (const Frame& frame : site.frames) {
        if (own == nullptr || &frame < own || !frame.is_own) continue;
        if (&frame != own) callers.push_back(describe_frame(frame));
        for (const Place& place : frame.inlined_into) {
            callers.push_back(describe_place(frame, place));
        }
    }
    callers.resize(std::min(callers.size(), kMostCallers));
    return callers;
}

// With its caller, since many programs allocate everything through one function.
std::string name_site(const Site* site) {
    if (site == nullptr) return "an unknown site";
    const std::vector<std::string> callers = callers_of(*site);
    return describe_site(*site) + (callers.empty() ? "" : " from " + callers.front());
}

std::string name_call(const std::string& name, const Site* site) {
    return site != nullptr ? name + " at " + describe_site(*site) : name;
}

// From the library that touched the buffer out to the program.
void add_toucher(Table& table, const Site& site) {
    const Frame* own = site.own_frame();
    for (const Frame& frame : site.frames) {
        const bool is_first = &frame == &site.frames.front();
        table.rows.push_back({is_first ? "touched by" : "  called from", describe_frame(frame)});
        if (&frame == own) break;
    }
}

Table finding_table(const Summary& summary, const MergedFinding& merged) {
    const Finding& it = merged.worst;
    Table table{it.code + (it.summary.empty() ? "" : ": " + it.summary),
                {},
                {{"on", summary.name(merged.members)}, {"call", name_call(it.call, it.call_site)}},
                true};
    if (it.site != nullptr) {
        table.rows.push_back({"allocated at", describe_site(*it.site)});
        for (const std::string& caller : callers_of(*it.site)) {
            table.rows.push_back({"  called from", caller});
        }
    }
    if (it.touched_by != nullptr) add_toucher(table, *it.touched_by);
    if (!it.evidence.empty())
        table.rows.push_back({"evidence", summary.name(merged.worst_rank) + ": " + it.evidence});
    if (merged.cost > 0 && it.touched_by == nullptr) {
        // Release 0.2 estimated it.
        table.rows.push_back(
            {"cost", (summary.run ? "" : "about ") + in_time(merged.cost) + " over these ranks" +
                         (merged.bytes() != 0 ? ", for " + size(merged.bytes()) : "")});
    }
    table.rows.push_back({"cause", it.cause});
    table.rows.push_back({"cure", it.cure});
    std::erase_if(table.rows, [](const Table::Row& row) { return row.back().empty(); });
    return table;
}

std::string date_of(const Run& run) {
    const auto time = static_cast<std::time_t>(run.started);
    std::tm parts{};
    char text[64];
    return {text, std::strftime(text, sizeof text, "%F %T UTC", gmtime_r(&time, &parts))};
}

std::string describe_calls(const Summary& summary) {
    const Calls& all = summary.all_calls;
    std::string text =
        std::to_string(all.count) + ", which took " + in_time(all.seconds) + " over all ranks; ";
    describe_changes(summary.changed_calls, summary.spared_turns,
                     [&](std::string_view piece) { text += piece; });
    return text;
}

Table job_table(const Summary& summary) {
    Table table{"Job", {}, {}};
    if (const std::optional<Run>& run = summary.run) {
        if (!run->name.empty()) table.rows.push_back({"job", run->name});
        table.rows.push_back({"started", date_of(*run)});
        table.rows.push_back({"run time", in_time(run->seconds)});
    }
    std::map<std::string, std::vector<std::pair<std::string, const Members*>>> subjects;
    for (const auto& [state, members] : summary.states) {
        subjects[state.first].emplace_back(state.second, &members);
    }
    for (auto& [subject, states] : subjects) {
        // The rarest first, since those are the news.
        std::ranges::stable_sort(states, {}, [](const auto& it) { return it.second->size(); });
        for (std::size_t i = 0; i < std::min(states.size(), kMostRows); ++i) {
            const auto& [words, members] = states[i];
            const bool is_all = members->size() == summary.ranks.size();
            table.rows.push_back({subject, is_all ? words : summary.name(*members) + ": " + words});
        }
        if (states.size() <= kMostRows) continue;
        table.rows.push_back({subject, and_more(states.size() - kMostRows)});
    }
    if (!summary.calls.empty()) table.rows.push_back({"calls", describe_calls(summary)});
    if (summary.findings.empty()) table.rows.push_back({"findings", "none"});
    for (const std::string& note : summary.notes) table.rows.push_back({"note", note});
    return table;
}

Table call_table(const Summary& summary) {
    Table table{"Calls", {"time", "most in a rank", "calls", "bytes", "each", "of"}, {}};
    const auto add_remark = [&](const std::string& text) {
        table.rows.emplace_back(table.heads.size()).back() = text;
    };
    const std::size_t count = summary.calls.size();
    for (std::size_t i = 0; i < std::min(count, kMostRows); ++i) {
        const MergedCalls& it = summary.calls[i];
        std::string each = size(it.least_bytes);
        if (it.most_bytes != it.least_bytes) each += " to " + size(it.most_bytes);
        const bool has_data = it.bytes != 0;
        table.rows.push_back({in_time(it.seconds), in_time(it.most_seconds),
                              std::to_string(it.count), has_data ? size(it.bytes) : "",
                              has_data ? each : "", name_call(it.name, it.site)});
        for (const Way& way : it.ways) {
            const std::string share = it.ways.size() > 1 ? std::to_string(way.buffers) + " x " : "";
            add_remark("- " + share + way.way + ": " + way.reason);
        }
    }
    if (count > kMostRows) add_remark(and_more(count - kMostRows));
    return table;
}

Table outlier_table(const Summary& summary) {
    Table table{"Outliers", {}, {}};
    for (const Measure& measure : summary.measures) {
        const std::size_t count = measure.outliers.size();
        for (std::size_t i = 0; i < std::min(count, kMostOutliers); ++i) {
            const Reading& it = measure.outliers[i];
            table.rows.push_back(
                {measure.title, summary.name(it.rank) + ": " + amount(measure, it.value) +
                                    ", against a median of " + amount(measure, measure.median())});
        }
        if (count <= kMostOutliers) continue;
        table.rows.push_back({measure.title, and_more(count - kMostOutliers)});
    }
    return table;
}

Table spread_table(const Summary& summary) {
    Table table{"For each rank", {"least", "median", "most", "of"}, {}, false, false};
    for (const Measure& it : summary.measures) {
        const Reading& most = it.readings.back();
        if (most.value == 0) continue;
        const bool stands_out = most.value != it.median();
        table.rows.push_back(
            {amount(it, it.readings.front().value), amount(it, it.median()), amount(it, most.value),
             it.title + (stands_out ? ", most in " + summary.name(most.rank) : "")});
    }
    return table;
}

Table transfer_table(const Summary& summary) {
    Table table{"Transfers", {std::begin(kPathTitles), std::end(kPathTitles)}, {}, false, false};
    table.heads.insert(table.heads.end(), {"copies", "of"});
    const Traffic total = summary.by_path.total();
    if (total.bytes == 0 && total.copies == 0) return table;

    const auto add = [&](const Paths& paths, const std::string& name) {
        Table::Row& row = table.rows.emplace_back();
        for (const Traffic& traffic : paths) row.push_back(size(traffic.bytes));
        row.insert(row.end(), {std::to_string(paths.total().copies), name});
    };
    const auto add_first = [&](const auto& rows, const auto& name) {
        for (std::size_t i = 0; i < std::min(rows.size(), kMostRows); ++i) {
            add(rows[i].second, name(rows[i].first));
        }
        if (rows.size() <= kMostRows) return;
        table.rows.emplace_back(table.heads.size()).back() = and_more(rows.size() - kMostRows);
    };
    add(summary.by_path, "all buffers");
    add_first(summary.by_site, name_site);
    add_first(summary.by_region, [](const std::string& name) { return "region " + name; });
    return table;
}

}  // namespace

std::string in_units(double bytes) {
    constexpr const char* kUnits[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    std::size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < std::size(kUnits); ++unit) bytes /= 1024;
    char text[32];
    std::snprintf(text, sizeof text, "%.*f %s", unit == 0 ? 0 : 1, bytes, kUnits[unit]);
    return text;
}

std::string in_time(double seconds) {
    const auto [scale, unit] = seconds < 1e-3 ? std::pair(1e6, "us")
                               : seconds < 1  ? std::pair(1e3, "ms")
                                              : std::pair(1.0, "s");
    const double number = seconds * scale;
    char text[64];
    std::snprintf(text, sizeof text, "%.*f %s",
                  number < 10    ? 2
                  : number < 100 ? 1
                                 : 0,
                  number, unit);
    return text;
}

std::string decimal(double number, int digits) {
    char text[32];
    std::snprintf(text, sizeof text, "%.*g", digits, number);
    return text;
}

std::string hex(std::uint64_t number) {
    char text[32];
    std::snprintf(text, sizeof text, "0x%" PRIx64, number);
    return text;
}

std::string headline(const Summary& summary) {
    const std::size_t count = summary.ranks.size();
    std::string text =
        "memlocus report: " + std::to_string(count) + (count == 1 ? " rank" : " ranks");
    const auto command = summary.states.lower_bound({"command", ""});
    if (command != summary.states.end() && command->first.first == "command") {
        const std::string& line = command->first.second;
        text.append(" of ").append(file_name(std::string_view(line).substr(0, line.find(' '))));
    }
    return summary.run ? text + ", " + date_of(*summary.run) : text;
}

std::vector<Table> tables_of(const Summary& summary) {
    std::vector<Table> tables{job_table(summary)};
    const std::size_t count = summary.findings.size();
    for (std::size_t i = 0; i < std::min(count, kMostFindings); ++i) {
        tables.push_back(finding_table(summary, summary.findings[i]));
    }
    if (count > kMostFindings) {
        tables.push_back({"Lesser findings", {}, {{"", and_more(count - kMostFindings)}}, true});
    }
    for (const auto make : {call_table, outlier_table, transfer_table, spread_table}) {
        tables.push_back(make(summary));
    }
    std::erase_if(tables, [](const Table& table) { return table.rows.empty(); });
    return tables;
}

Table notes_of(const Merged& merged) {
    Table table{"Notes", {}, {}};
    for (const std::string& note : merged.notes) table.rows.push_back({"note", note});
    for (std::size_t i = 0; i < std::min(merged.skipped.size(), kMostRows); ++i) {
        const auto& [path, reason] = merged.skipped[i];
        table.rows.push_back({"skipped", std::string(path).append(": ").append(reason)});
    }
    if (merged.skipped.size() > kMostRows)
        table.rows.push_back({"skipped", and_more(merged.skipped.size() - kMostRows)});
    return table;
}

}  // namespace mlc::tools::merged
