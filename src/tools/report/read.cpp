#include "tools/report/read.hpp"

#include <simdjson.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <set>
#include <stdexcept>

namespace mlc::tools::merged {
namespace {

namespace fs = std::filesystem;
using Value = simdjson::dom::element;
using Array = simdjson::dom::array;
using Object = simdjson::dom::object;

constexpr off_t kLargestReport = 64 << 20;
constexpr double kLongestSeconds = 1e12;

struct Refusal : std::runtime_error {
    using runtime_error::runtime_error;
};

// A member may be absent, as it is from an older report. One of the wrong type throws.
std::optional<Value> member(Value object, std::string_view name) {
    Value value;
    if (Object(object)[name].get(value) != simdjson::SUCCESS || value.is_null()) return {};
    return value;
}

std::uint64_t count(Value object, std::string_view name) {
    const auto value = member(object, name);
    return value ? std::uint64_t(*value) : 0;
}

std::string_view view(Value object, std::string_view name) {
    const auto value = member(object, name);
    return value ? std::string_view(*value) : "";
}

// A null character would end the text early for the C library.
std::string without_nulls(std::string_view text) {
    std::string result(text);
    std::ranges::replace(result, '\0', '?');
    return result;
}

std::string text(Value object, std::string_view name) { return without_nulls(view(object, name)); }

double seconds(Value value) {
    const auto number = double(value);
    if (number < 0) throw Refusal("it holds a negative time");
    return std::min(number, kLongestSeconds);
}

std::uint64_t address(std::string_view hex) {
    std::uint64_t result = 0;
    if (hex.starts_with("0x")) hex.remove_prefix(2);
    const auto [end, error] = std::from_chars(hex.begin(), hex.end(), result, 16);
    if (error != std::errc() || end != hex.end()) throw Refusal("a frame's offset is no address");
    return result;
}

const Site* read_site(std::optional<Value> site, Sites& sites) {
    if (!site) return nullptr;
    const Array frames = (*site)["frames"];
    std::string key;
    for (const Value frame : frames) {
        for (const char* name : {"object", "offset", "build_id"}) {
            key.append(view(frame, name)).push_back('\0');
        }
    }
    if (key.empty()) return nullptr;
    if (const auto known = sites.find(key); known != sites.end()) return &known->second;

    Site fresh;
    for (const Value frame : frames) {
        fresh.frames.push_back({text(frame, "object"),
                                address(view(frame, "offset")),
                                text(frame, "build_id"),
                                text(frame, "symbol"),
                                Place(),
                                {},
                                false});
    }
    return &(sites[key] = std::move(fresh));
}

Paths read_paths(Value object) {
    Paths paths{};
    for (std::size_t path = 0; path < kPathCount; ++path) {
        if (const auto traffic = member(object, kPathKeys[path])) {
            paths[path] = {count(*traffic, "bytes"), count(*traffic, "copies")};
        }
    }
    return paths;
}

void read_transfers(Value transfers, Rank& rank, Sites& sites) {
    if (const auto watched = member(transfers, "watched"); watched && !bool(*watched)) return;
    rank.by_path = read_paths(transfers["by_path"]);
    if (const auto rows = member(transfers, "by_site")) {
        for (const Value row : Array(*rows)) {
            rank.by_site.emplace_back(read_site(member(row, "site"), sites),
                                      read_paths(row["by_path"]));
        }
    }
    if (const auto rows = member(transfers, "by_region")) {
        for (const auto row : Object(*rows)) {
            rank.by_region.emplace_back(without_nulls(row.key), read_paths(row.value));
        }
    }
}

Finding read_finding(Value finding, Sites& sites) {
    const auto cost = member(finding, "cost_seconds");
    return {without_nulls(finding["code"]),
            text(finding, "summary"),
            text(finding, "evidence"),
            text(finding, "cause"),
            text(finding, "cure"),
            cost ? seconds(*cost) : 0,
            read_site(member(finding, "site"), sites),
            read_site(member(finding, "touched_by"), sites)};
}

// 0.1 had no findings. Its nearest thing is the list of buffers that a peer cannot map.
void read_old_findings(Value report, Rank& rank) {
    const auto buffers = member(report, "not_zero_copy");
    if (!buffers) return;
    for (const Value largest : Array((*buffers)["largest"])) {
        rank.findings.push_back({"not-zero-copy", "message buffers could not go zero-copy",
                                 std::to_string(count(*buffers, "bytes")) + " bytes, in " +
                                     std::to_string(count(*buffers, "count")) + " of its buffers",
                                 text(largest, "reason"), text(largest, "cure")});
        return;
    }
}

void read_states(Value report, Rank& rank) {
    const auto state = [&](std::string subject, std::string words, const std::string& detail = "") {
        if (!detail.empty()) words += " (" + detail + ")";
        if (!words.empty()) rank.states.emplace_back(std::move(subject), std::move(words));
    };
    state("command", text(report, "command"));
    state("mode", text(report, "mode"), text(report, "reason"));
    if (const auto ended = member(report, "ended")) {
        const std::uint64_t signal = count(*ended, "signal");
        state("ended", text(*ended, "how") + (signal != 0 ? " " + std::to_string(signal) : ""));
    }
    for (const auto adapter : Object(report["adapters"])) {
        const std::string detail = text(adapter.value, "detail");
        if (detail == "not loaded") continue;
        state(without_nulls(adapter.key) + (adapter.key == "routing" ? "" : " adapter"),
              bool(adapter.value["in_effect"]) ? "in effect" : "not in effect", detail);
    }
}

Rank read_rank(Value report, Sites& sites) {
    if (!report.is_object() || !member(report, "schema_version") || !member(report, "process")) {
        throw Refusal("it is not a rank's report");
    }
    if (const std::uint64_t version = count(report, "schema_version"); version != 1) {
        throw Refusal("its schema is " + std::to_string(version) + ", and only 1 is known");
    }
    Rank rank;
    rank.identity = {std::nullopt, count(report, "process"), text(report, "host")};
    if (const auto number = member(report, "rank")) rank.identity.rank = std::uint64_t(*number);
    read_states(report, rank);
    if (const auto device = member(report["memory"]["by_kind"], "device")) {
        rank.peak_device_bytes = count(*device, "peak_bytes");
    }
    rank.not_freed_bytes = count(report["not_freed"], "bytes");
    rank.driver_lookups = count(report, "driver_lookups");
    if (const auto transfers = member(report, "transfers")) read_transfers(*transfers, rank, sites);
    if (const auto samples = member(report, "memory_over_time")) {
        for (const Value sample : Array(*samples)) {
            rank.memory_over_time.push_back({seconds(sample.at(0)), std::uint64_t(sample.at(1))});
        }
        std::ranges::stable_sort(rank.memory_over_time, {}, &Sample::seconds);
    }
    if (const auto findings = member(report, "findings")) {
        for (const Value one : Array(*findings)) rank.findings.push_back(read_finding(one, sites));
    } else {
        read_old_findings(report, rank);
    }
    return rank;
}

class Reader {
  public:
    explicit Reader(Summary& summary) : summary_(summary) {}

    const std::vector<std::string>& paths() const { return paths_; }

    void read(const std::string& path) {
        paths_.push_back(path);
        if (path.ends_with(".timeline.json")) return;
        struct stat status = {};
        try {
            if (stat(path.c_str(), &status) != 0) throw Refusal(std::strerror(errno));
            if (!seen_.emplace(status.st_dev, status.st_ino).second) return;
            if (S_ISDIR(status.st_mode)) return read_directory(path);
            if (!S_ISREG(status.st_mode)) throw Refusal("it is not a regular file");
            if (status.st_size > kLargestReport) throw Refusal("it is too large to be a report");
            summary_.add(read_rank(parse(path, status.st_size), summary_.sites));
        } catch (const Refusal& refusal) {
            summary_.skipped.push_back({path, refusal.what()});
        } catch (const simdjson::simdjson_error&) {
            summary_.skipped.push_back({path, "a member is missing, or has the wrong type"});
        }
    }

  private:
    void read_directory(const std::string& directory) {
        std::error_code error;
        std::set<std::string> paths;
        for (const auto& entry : fs::directory_iterator(directory, error)) {
            paths.insert(entry.path().string());
        }
        if (error) throw Refusal(error.message());
        for (const std::string& path : paths) read(path);
    }

    // The value lasts until the next call.
    Value parse(const std::string& path, std::size_t size) {
        bytes_.resize(size + simdjson::SIMDJSON_PADDING);
        std::FILE* file = std::fopen(path.c_str(), "re");
        if (file == nullptr) throw Refusal(std::strerror(errno));
        const std::string_view content(bytes_.data(), std::fread(bytes_.data(), 1, size, file));
        std::fclose(file);

        Value report;
        const auto error = parser_.parse(content.data(), content.size(), false).get(report);
        if (error == simdjson::SUCCESS) return report;
        if (content.empty()) throw Refusal("it is empty");
        if (content.starts_with("== memlocus")) throw Refusal("it is text: use --report=json");
        throw Refusal(content.starts_with('{') ? "its JSON is torn or damaged" : "it is not JSON");
    }

    Summary& summary_;
    simdjson::dom::parser parser_;
    std::string bytes_;
    std::vector<std::string> paths_;
    std::set<std::pair<dev_t, ino_t>> seen_;
};

}  // namespace

std::vector<std::string> read_reports(const std::vector<std::string>& paths, Summary& summary) {
    Reader reader(summary);
    for (const std::string& path : paths) {
        if (struct stat status = {}; lstat(path.c_str(), &status) != 0) {
            throw std::runtime_error("cannot read " + path + ": " + std::strerror(errno));
        }
        reader.read(path);
    }
    return reader.paths();
}

}  // namespace mlc::tools::merged
