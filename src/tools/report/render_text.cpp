#include <algorithm>
#include <cinttypes>
#include <cstdio>

#include "tools/command.hpp"
#include "tools/report/render.hpp"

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
    return measure.is_bytes ? size(value) : std::to_string(value);
}

std::string describe_place(const Frame& frame, const Place& place) {
    const std::string where = place.line != 0 ? place.file + ":" + std::to_string(place.line)
                                              : frame.object + "+" + hex(frame.offset);
    return place.function.empty() ? where : place.function + " (" + where + ")";
}

std::string describe_frame(const Frame& frame) { return describe_place(frame, frame.place); }

std::string describe_site(const Site& site) {
    const Frame* own = site.own_frame();
    return describe_frame(own != nullptr ? *own : site.frames.front());
}

// The first of the program's own calls that led to the site.
std::vector<std::string> callers_of(const Site& site) {
    std::vector<std::string> callers;
    const Frame* own = site.own_frame();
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
    Table table{it.code + ": " + it.summary, {}, {{"on", summary.name(merged.members)}}, true};
    if (it.site != nullptr) {
        table.rows.push_back({"allocated at", describe_site(*it.site)});
        for (const std::string& caller : callers_of(*it.site)) {
            table.rows.push_back({"  called from", caller});
        }
    }
    if (it.touched_by != nullptr) add_toucher(table, *it.touched_by);
    table.rows.push_back({"evidence", summary.name(merged.worst_rank) + ": " + it.evidence});
    if (merged.cost > 0 && it.touched_by == nullptr) {
        table.rows.push_back({"cost", "about " + decimal(merged.cost, 3) + " s over these ranks"});
    }
    table.rows.push_back({"cause", it.cause});
    table.rows.push_back({"cure", it.cure});
    return table;
}

Table job_table(const Summary& summary) {
    Table table{"Job", {}, {}};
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
    if (summary.findings.empty()) table.rows.push_back({"findings", "none"});
    for (const std::string& note : summary.notes) table.rows.push_back({"note", note});
    for (std::size_t i = 0; i < std::min(summary.skipped.size(), kMostRows); ++i) {
        const auto& [path, reason] = summary.skipped[i];
        table.rows.push_back({"skipped", std::string(path).append(": ").append(reason)});
    }
    if (summary.skipped.size() > kMostRows) {
        table.rows.push_back({"skipped", and_more(summary.skipped.size() - kMostRows)});
    }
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
    Table table{"For each rank", {"least", "median", "most", "of"}, {}};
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
    Table table{"Transfers", {std::begin(kPathTitles), std::end(kPathTitles)}, {}};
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

// The last column is free text, and the only one that may hold more than ASCII.
void append(std::string& text, Table table) {
    const bool has_heads = !table.heads.empty();
    if (has_heads) table.rows.insert(table.rows.begin(), table.heads);
    std::vector<std::size_t> widths(table.rows.front().size() - 1);
    for (Table::Row& row : table.rows) {
        for (std::string& cell : row) cell = printable(cell);
        for (std::size_t i = 0; i < widths.size(); ++i) {
            widths[i] = std::max(widths[i], row[i].size());
        }
    }
    text.append("\n").append(printable(table.title)).append("\n");
    for (const Table::Row& row : table.rows) {
        for (std::size_t i = 0; i < widths.size(); ++i) {
            const std::string padding(widths[i] - row[i].size(), ' ');
            text.append("  ").append(has_heads ? padding + row[i] : row[i] + padding);
        }
        text.append("  ").append(row.back()).append("\n");
    }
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
    return "memlocus report: " + std::to_string(count) + (count == 1 ? " rank" : " ranks");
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
    for (const auto make : {outlier_table, transfer_table, spread_table}) {
        tables.push_back(make(summary));
    }
    std::erase_if(tables, [](const Table& table) { return table.rows.empty(); });
    return tables;
}

std::string render_text(const Summary& summary) {
    std::string text = "== " + headline(summary) + " ==\n";
    for (Table& table : tables_of(summary)) append(text, std::move(table));
    return text;
}

}  // namespace mlc::tools::merged
