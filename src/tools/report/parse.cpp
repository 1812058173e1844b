#include "tools/report/parse.hpp"

#include <algorithm>
#include <charconv>

namespace mlc::tools::merged {
namespace {

using Value = simdjson::dom::element;
using Array = simdjson::dom::array;
using Object = simdjson::dom::object;

// A null character would end the text early for the C library.
std::string without_nulls(std::string_view text) {
    std::string result(text);
    std::ranges::replace(result, '\0', '?');
    return result;
}

[[noreturn]] void refuse(std::string_view member, const char* fault) {
    throw Refusal("its member \"" + without_nulls(member) + "\" " + fault);
}

template <class Type>
Type as(Value value, std::string_view name) {
    Type result{};
    if (value.get(result) != simdjson::SUCCESS) refuse(name, "has the wrong type");
    return result;
}

// It may be absent, as it is from an older report.
template <class Type>
std::optional<Type> member(Object object, std::string_view name) {
    Value value;
    if (object[name].get(value) != simdjson::SUCCESS || value.is_null()) return {};
    return as<Type>(value, name);
}

template <class Type>
Type required(Object object, std::string_view name) {
    const auto value = member<Type>(object, name);
    if (!value) refuse(name, "is missing");
    return *value;
}

template <class Type = Object>
std::vector<Type> items(Object object, std::string_view name) {
    std::vector<Type> found;
    if (const auto list = member<Array>(object, name)) {
        for (const Value item : *list) found.push_back(as<Type>(item, name));
    }
    return found;
}

std::uint64_t count(Object object, std::string_view name) {
    return member<std::uint64_t>(object, name).value_or(0);
}

std::string_view view(Object object, std::string_view name) {
    return member<std::string_view>(object, name).value_or("");
}

std::string text(Object object, std::string_view name) { return without_nulls(view(object, name)); }

double as_seconds(double number, std::string_view name) {
    constexpr double kLongest = 1e12;
    if (number < 0) refuse(name, "holds a negative time");
    return std::min(number, kLongest);
}

double seconds(Object object, std::string_view name) {
    return as_seconds(member<double>(object, name).value_or(0), name);
}

std::uint64_t address(Object object, std::string_view name) {
    std::string_view hex = view(object, name);
    std::uint64_t result = 0;
    if (hex.starts_with("0x")) hex.remove_prefix(2);
    const auto [end, error] = std::from_chars(hex.begin(), hex.end(), result, 16);
    if (error != std::errc() || end != hex.end()) refuse(name, "is no address");
    return result;
}

const Site* read_site(Object owner, std::string_view name, Sites& sites) {
    const auto site = member<Object>(owner, name);
    if (!site) return nullptr;
    const std::vector<Object> frames = items(*site, "frames");
    if (frames.empty()) return nullptr;
    const Place script{text(*site, "function"), text(*site, "file"),
                       static_cast<int>(count(*site, "line"))};
    std::string key = script.file + ':' + std::to_string(script.line);
    for (const Object frame : frames) {
        for (const char* part : {"object", "offset", "build_id"})
            key.append(1, '\0').append(view(frame, part));
    }
    if (const auto known = sites.find(key); known != sites.end()) return &known->second;

    Site fresh{{}, script};
    for (const Object frame : frames) {
        fresh.frames.push_back({text(frame, "object"),
                                address(frame, "offset"),
                                text(frame, "build_id"),
                                text(frame, "symbol"),
                                Place(),
                                {},
                                false});
    }
    return &(sites[key] = std::move(fresh));
}

Paths read_paths(Object object) {
    Paths paths{};
    for (std::size_t path = 0; path < kPathCount; ++path) {
        if (const auto it = member<Object>(object, kPathKeys[path]))
            paths[path] = {count(*it, "bytes"), count(*it, "copies"), count(*it, "sent_bytes")};
    }
    return paths;
}

void read_transfers(Object transfers, Rank& rank, Sites& sites) {
    if (!member<bool>(transfers, "watched").value_or(true)) return;
    rank.by_path = read_paths(required<Object>(transfers, "by_path"));
    for (const Object row : items(transfers, "by_site")) {
        rank.by_site.emplace_back(read_site(row, "site", sites),
                                  read_paths(required<Object>(row, "by_path")));
    }
    if (const auto rows = member<Object>(transfers, "by_region")) {
        for (const auto row : *rows) {
            rank.by_region.emplace_back(without_nulls(row.key),
                                        read_paths(as<Object>(row.value, row.key)));
        }
    }
}

Calls read_calls(const std::string& name, Object row, Sites& sites) {
    Calls calls{name,
                read_site(row, "site", sites),
                count(row, "count"),
                count(row, "bytes"),
                count(row, "least_bytes"),
                count(row, "most_bytes"),
                seconds(row, "seconds")};
    for (const Object way : items(row, "ways")) {
        calls.ways.push_back({text(way, "way"), text(way, "reason"), count(way, "buffers"),
                              count(way, "sent_bytes"), count(way, "received_bytes")});
    }
    return calls;
}

Finding read_finding(Object finding, Sites& sites) {
    return {without_nulls(required<std::string_view>(finding, "code")),
            text(finding, "summary"),
            text(finding, "evidence"),
            text(finding, "cause"),
            text(finding, "cure"),
            seconds(finding, "cost_seconds"),
            read_site(finding, "site", sites),
            read_site(finding, "touched_by", sites),
            text(finding, "call"),
            read_site(finding, "call_site", sites),
            count(finding, "sent_bytes"),
            count(finding, "received_bytes")};
}

// 0.1 had no findings. Its nearest thing is the list of buffers that a peer cannot map.
void read_old_findings(Object report, Rank& rank) {
    const auto buffers = member<Object>(report, "not_zero_copy");
    const std::vector<Object> largest =
        buffers ? items(*buffers, "largest") : std::vector<Object>();
    if (largest.empty()) return;
    rank.findings.push_back({"not-zero-copy", "message buffers could not go zero-copy",
                             std::to_string(count(*buffers, "bytes")) + " bytes, in " +
                                 std::to_string(count(*buffers, "count")) + " of its buffers",
                             text(largest[0], "reason"), text(largest[0], "cure")});
}

void read_states(Object report, Rank& rank) {
    const auto state = [&](std::string subject, std::string words, const std::string& detail = "") {
        if (!detail.empty()) words += " (" + detail + ")";
        if (!words.empty()) rank.states.emplace_back(std::move(subject), std::move(words));
    };
    state("command", text(report, "command"));
    state("mode", text(report, "mode"), text(report, "reason"));
    const auto ended = member<Object>(report, "ended");
    if (!ended || view(*ended, "how") != "running") {
        rank.not_freed_bytes = count(required<Object>(report, "not_freed"), "bytes");
        const std::uint64_t signal = ended ? count(*ended, "signal") : 0;
        if (ended)
            state("ended", text(*ended, "how") + (signal != 0 ? " " + std::to_string(signal) : ""));
    }
    for (const auto [name, value] : required<Object>(report, "adapters")) {
        const auto adapter = as<Object>(value, name);
        const std::string detail = text(adapter, "detail");
        if (detail == "not loaded") continue;
        state(without_nulls(name) + (name == "routing" ? "" : " adapter"),
              required<bool>(adapter, "in_effect") ? "in effect" : "not in effect", detail);
    }
}

void read_memory(Object report, Rank& rank) {
    const auto kinds = required<Object>(required<Object>(report, "memory"), "by_kind");
    if (const auto device = member<Object>(kinds, "device"))
        rank.peak_device_bytes = count(*device, "peak_bytes");
    constexpr std::string_view kName = "memory_over_time";
    for (const Array pair : items<Array>(report, kName)) {
        if (pair.size() < 2) refuse(kName, "has the wrong type");
        rank.memory_over_time.push_back({as_seconds(as<double>(pair.at(0), kName), kName),
                                         as<std::uint64_t>(pair.at(1), kName)});
    }
    std::ranges::stable_sort(rank.memory_over_time, {}, &Sample::seconds);
}

}  // namespace

Rank parse_rank(Value value, Sites& sites) {
    Object report;
    if (value.get(report) != simdjson::SUCCESS || !member<Value>(report, "schema_version") ||
        !member<Value>(report, "process")) {
        throw Refusal("it is not a rank's report");
    }
    if (const std::uint64_t version = count(report, "schema_version"); version != 1) {
        throw Refusal("its schema is " + std::to_string(version) + ", and only 1 is known");
    }
    Rank rank;
    rank.identity = {member<std::uint64_t>(report, "rank"), count(report, "process"),
                     text(report, "host")};
    if (const auto job = member<Object>(report, "job")) {
        rank.run = {text(*job, "name"), text(*job, "on_node"), seconds(*job, "started"),
                    seconds(*job, "seconds")};
    }
    read_states(report, rank);
    read_memory(report, rank);
    rank.driver_lookups = count(report, "driver_lookups");
    if (const auto transfers = member<Object>(report, "transfers"))
        read_transfers(*transfers, rank, sites);
    for (const Object named : items(report, "calls")) {
        const std::string name = without_nulls(required<std::string_view>(named, "name"));
        const std::vector<Object> rows = items(named, "by_site");
        if (rows.empty()) rank.calls.push_back(read_calls(name, named, sites));
        for (const Object row : rows) rank.calls.push_back(read_calls(name, row, sites));
    }
    rank.changed_calls = count(report, "changed_calls");
    rank.spared_turns = count(report, "spared_turns");
    for (const Object one : items(report, "findings"))
        rank.findings.push_back(read_finding(one, sites));
    if (!member<Array>(report, "findings")) read_old_findings(report, rank);
    return rank;
}

}  // namespace mlc::tools::merged
