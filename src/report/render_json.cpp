#include <cinttypes>

#include "base/json.hpp"
#include "base/names.hpp"
#include "report/name_key.hpp"
#include "report/render.hpp"
#include "route/refusals.hpp"

namespace mlc::report {
namespace {

using Json = JsonWriter<OutputBuffer>;

constexpr int kSchemaVersion = 1;

void write_usage(Json& json, const Usage& usage) {
    json.object([&] {
        json.key("live_bytes").number(usage.live_bytes);
        json.key("live_count").number(usage.live_count);
        json.key("peak_bytes").number(usage.peak_bytes);
        json.key("made").number(usage.made);
    });
}

template <class Key>
void write_usage_by(Json& json, std::span<const Usage> rows) {
    json.object([&] {
        for (std::size_t key = 0; key < rows.size(); ++key) {
            if (rows[key].made == 0) continue;
            write_usage(json.key(name_of(static_cast<Key>(key))), rows[key]);
        }
    });
}

void write_memory(Json& json, const ReportData& data) {
    json.object([&] {
        write_usage_by<mlc_kind_t>(json.key("by_kind"), data.by_kind);
        write_usage_by<mlc_origin_t>(json.key("by_origin"), data.by_origin);
        write_usage(json.key("other_regions"), data.other_regions);
        json.key("by_region").object([&] {
            for_each_with_key(data.by_region_name.items(), [&](const char* key, const auto& row) {
                write_usage(json.key(key), row.usage);
            });
        });
    });
}

void write_adapters(Json& json, const ReportData& data) {
    json.object([&] {
        for (const Adapter& adapter : data.adapters.items()) {
            json.key(adapter.name.data()).object([&] {
                json.key("in_effect").boolean(adapter.is_in_effect());
                json.key("detail").string(adapter.detail.c_str());
            });
        }
    });
}

void write_buffer(Json& json, const Buffer& buffer) {
    const auto& allocation = buffer.allocation;
    json.object([&] {
        json.key("base").string(Text::format("%p", pointer_to(allocation.range.begin)).c_str());
        json.key("length").number(allocation.range.length());
        json.key("id").number(allocation.id);
        json.key("kind").string(name_of(allocation.kind));
        json.key("origin").string(name_of(allocation.origin));
        json.key("device").number(allocation.device);
        if (buffer.refusal == MLC_REFUSAL_NONE) return;
        json.key("region").string(buffer.region.data());
        json.key("reason").string(route::explain(buffer.refusal).reason);
        json.key("cure").string(route::explain(buffer.refusal).cure);
    });
}

void write_buffers(Json& json, const Buffers& buffers) {
    json.object([&] {
        json.key("count").number(buffers.count);
        json.key("bytes").number(buffers.bytes);
        json.key("largest").array([&] {
            for (const Buffer& buffer : buffers.largest.items()) write_buffer(json, buffer);
        });
    });
}

// Without %f, whose decimal point the program's locale could change.
void write_seconds(Json& json, std::uint64_t nanoseconds) {
    constexpr std::uint64_t kSecond = 1'000'000'000;
    json.raw(Text::format("%" PRIu64 ".%09" PRIu64, nanoseconds / kSecond, nanoseconds % kSecond)
                 .c_str());
}

void write_sums(Json& json, const CallRow& row) {
    json.key("count").number(row.count);
    json.key("bytes").number(row.bytes);
    json.key("least_bytes").number(row.least_bytes);
    json.key("most_bytes").number(row.most_bytes);
    write_seconds(json.key("seconds"), row.nanoseconds);
}

void write_call_site(Json& json, const Calls& calls, const CallRow& row) {
    write_site(json.key("site"), site_of(row.site));
    write_sums(json, row);
    json.key("ways").array([&] {
        calls.for_each_way(row, [&](const BufferRow& way) {
            json.object([&] {
                json.key("way").string(name_of(way.choice.way));
                json.key("reason").string(explain(way.choice.reason));
                json.key("buffers").number(way.count);
                json.key("sent_bytes").number(way.sent);
                json.key("received_bytes").number(way.received);
            });
        });
    });
}

void write_calls(Json& json, const Calls& calls) {
    for (const CallRow& named : calls.by_name.items()) {
        json.object([&] {
            json.key("name").string(full_name(named.name).c_str());
            write_sums(json, named);
            json.key("by_site").array([&] {
                for (const CallRow& row : calls.by_site.items()) {
                    if (row.name == named.name)
                        json.object([&] { write_call_site(json, calls, row); });
                }
            });
        });
    }
}

void write_job(Json& json, const ProcessInfo& process) {
    if (*process.job != '\0') json.key("name").string(process.job);
    if (process.job_on_node)
        json.key("on_node").string(Text::format("%" PRIx64, *process.job_on_node).c_str());
    write_seconds(json.key("started"), process.started);
    write_seconds(json.key("seconds"), process.run_time);
}

void write_finding(Json& json, const Finding& finding) {
    json.object([&] {
        json.key("code").string(finding.code);
        json.key("summary").string(finding.summary.c_str());
        json.key("evidence").string(finding.evidence.c_str());
        json.key("cause").string(finding.cause.c_str());
        json.key("cure").string(finding.cure.c_str());
        write_seconds(json.key("cost_seconds"), finding.nanoseconds);
        if (finding.call != nullptr) {
            json.key("call").string(full_name(finding.call).c_str());
            write_site(json.key("call_site"), site_of(finding.call_site));
            json.key("sent_bytes").number(finding.sent_bytes);
            json.key("received_bytes").number(finding.received_bytes);
        }
        if (!finding.site.empty()) write_site(json.key("site"), finding.site);
        if (!finding.touched_by.empty()) write_site(json.key("touched_by"), finding.touched_by);
    });
}

void write_paths(Json& json, const Paths& paths) {
    json.object([&] {
        for (std::size_t path = 0; path < kPathNames.size(); ++path) {
            json.key(kPathNames[path]).object([&] {
                json.key("bytes").number(paths.each[path].bytes);
                json.key("copies").number(paths.each[path].copies);
                json.key("sent_bytes").number(paths.each[path].sent_bytes);
            });
        }
    });
}

void write_transfers(Json& json, const Report& data) {
    json.object([&] {
        json.key("watched").boolean(data.why_unwatched.empty());
        write_paths(json.key("by_path"), data.transfers.by_path);
        json.key("by_site").array([&] {
            for (const SiteTraffic& row : data.transfers.by_site.items()) {
                json.object([&] {
                    write_site(json.key("site"), site_of(row.site));
                    write_paths(json.key("by_path"), row.by_path);
                });
            }
        });
        json.key("by_region").object([&] {
            for_each_with_key(
                data.transfers.by_region.items(),
                [&](const char* key, const auto& row) { write_paths(json.key(key), row.by_path); });
        });
    });
}

void write_history(Json& json, const MemoryHistory& history) {
    const auto point = [&](std::uint64_t time, std::uint64_t bytes) {
        json.array([&] {
            write_seconds(json, 1000 * time);
            json.number(bytes);
        });
    };
    json.array([&] {
        for (const MemoryHistory::Period& period : history.periods()) {
            point(period.begin, period.peak_bytes);
            if (period.last_bytes != period.peak_bytes) point(period.end, period.last_bytes);
        }
    });
}

}  // namespace

void render_json(const ProcessInfo& process, const Report& data, OutputBuffer& out) {
    Json json(out);
    json.object([&] {
        json.key("schema_version").number(kSchemaVersion);
        json.key("process").number(process.pid);
        if (process.rank) json.key("rank").number(*process.rank);
        json.key("host").string(process.host);
        json.key("command").string(process.command);
        json.key("job").object([&] { write_job(json, process); });
        json.key("ended").object([&] {
            json.key("how").string(process.ending.how);
            if (process.ending.signal != 0) json.key("signal").number(process.ending.signal);
        });
        json.key("mode").string(process.state.mode);
        json.key("reason").string(process.state.reason);
        json.key("findings").array([&] {
            for (const Finding& finding : data.findings.items()) write_finding(json, finding);
        });
        json.key("calls").array([&] { write_calls(json, data.calls); });
        json.key("changed_calls").number(data.calls.changed);
        json.key("spared_turns").number(data.calls.spared_turns);
        write_transfers(json.key("transfers"), data);
        write_history(json.key("memory_over_time"), data.memory_over_time);
        write_adapters(json.key("adapters"), data);
        write_memory(json.key("memory"), data);
        json.key("driver_lookups").number(data.driver_lookups);
        write_buffers(json.key("not_zero_copy"), data.not_zero_copy);
        write_buffers(json.key("not_freed"), data.not_freed);
    });
    out.append("\n");
}

}  // namespace mlc::report
