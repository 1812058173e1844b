#include <algorithm>
#include <span>

#include "base/json.hpp"
#include "tools/report/render.hpp"
#include "tools/report/tables.hpp"

namespace mlc::tools::merged {
namespace {

using Json = JsonWriter<std::string>;

// An array with an object for each item, whose members `write` gives.
template <class Items, class Write>
void write_objects(Json& json, const Items& items, const Write& write) {
    json.array([&] {
        for (const auto& item : items) json.object([&] { write(item); });
    });
}

void write_place(Json& json, const Place& place) {
    if (!place.function.empty()) json.key("function").string(place.function.c_str());
    if (place.line == 0) return;
    json.key("file").string(place.file.c_str());
    json.key("line").number(place.line);
}

void write_site(Json& json, const Site* site) {
    json.object([&] {
        if (site == nullptr) return json.key("frames").raw("[]");
        write_place(json, site->place());
        write_objects(json.key("frames"), site->frames, [&](const Frame& frame) {
            json.key("object").string(frame.object.c_str());
            json.key("offset").string(hex(frame.offset).c_str());
            json.key("build_id").string(frame.build_id.c_str());
            json.key("symbol").string(frame.symbol.c_str());
            write_place(json, frame.place);
        });
    });
}

void write_paths(Json& json, const Paths& paths) {
    json.object([&] {
        for (std::size_t path = 0; path < kPathCount; ++path) {
            json.key(kPathKeys[path]).object([&] {
                json.key("bytes").number(paths[path].bytes);
                json.key("copies").number(paths[path].copies);
            });
        }
    });
}

void write_identity(Json& json, const Identity& identity) {
    if (identity.rank) json.key("rank").number(*identity.rank);
    json.key("process").number(identity.process);
    if (!identity.host.empty()) json.key("host").string(identity.host.c_str());
}

void write_members(Json& json, const Summary& summary, const Members& members) {
    json.key("ranks").number(members.size());
    json.key("which_ranks").string(summary.name(members).c_str());
}

void write_finding(Json& json, const Summary& summary, const MergedFinding& merged) {
    const Finding& it = merged.worst;
    json.key("code").string(it.code.c_str());
    json.key("summary").string(it.summary.c_str());
    json.key("evidence").string(it.evidence.c_str());
    json.key("cause").string(it.cause.c_str());
    json.key("cure").string(it.cure.c_str());
    json.key("cost_seconds").raw(decimal(merged.cost));
    write_members(json, summary, merged.members);
    json.key("worst").object([&] { write_identity(json, summary.ranks[merged.worst_rank]); });
    if (!it.call.empty()) {
        json.key("call").string(it.call.c_str());
        write_site(json.key("call_site"), it.call_site);
        json.key("bytes").number(merged.bytes());
    }
    if (it.site != nullptr) write_site(json.key("site"), it.site);
    if (it.touched_by != nullptr) write_site(json.key("touched_by"), it.touched_by);
}

void write_sums(Json& json, const Calls& calls) {
    json.key("count").number(calls.count);
    json.key("bytes").number(calls.bytes);
    json.key("least_bytes").number(calls.least_bytes);
    json.key("most_bytes").number(calls.most_bytes);
    json.key("seconds").raw(decimal(calls.seconds, 9));
}

void write_call_site(Json& json, const Summary& summary, const MergedCalls& calls) {
    write_site(json.key("site"), calls.site);
    write_sums(json, calls);
    json.key("most_seconds").raw(decimal(calls.most_seconds, 9));
    write_members(json, summary, calls.members);
    write_objects(json.key("ways"), calls.ways, [&](const Way& way) {
        json.key("way").string(way.way.c_str());
        json.key("reason").string(way.reason.c_str());
        json.key("buffers").number(way.buffers);
        json.key("sent_bytes").number(way.sent_bytes);
        json.key("received_bytes").number(way.received_bytes);
    });
}

void write_calls(Json& json, const Summary& summary) {
    std::vector<Calls> by_name;
    for (const MergedCalls& row : summary.calls) {
        const auto known = std::ranges::find(by_name, row.name, &Calls::name);
        (known != by_name.end() ? *known : by_name.emplace_back(Calls{row.name})).add(row);
    }
    std::ranges::stable_sort(by_name, std::ranges::greater(), &Calls::seconds);
    write_objects(json, by_name, [&](const Calls& named) {
        json.key("name").string(named.name.c_str());
        write_sums(json, named);
        json.key("by_site").array([&] {
            for (const MergedCalls& row : summary.calls) {
                if (row.name == named.name)
                    json.object([&] { write_call_site(json, summary, row); });
            }
        });
    });
}

void write_transfers(Json& json, const Summary& summary) {
    json.key("ranks").number(summary.ranks_with_transfers);
    write_paths(json.key("by_path"), summary.by_path);
    write_objects(json.key("by_site"), summary.by_site, [&](const auto& row) {
        write_site(json.key("site"), row.first);
        write_paths(json.key("by_path"), row.second);
    });
    json.key("by_region").object([&] {
        for (const auto& row : summary.by_region) {
            write_paths(json.key(row.first.c_str()), row.second);
        }
    });
}

void write_measure(Json& json, const Summary& summary, const Measure& measure) {
    json.key("least").number(measure.readings.front().value);
    json.key("median").number(measure.median());
    json.key("most").number(measure.readings.back().value);
    write_objects(json.key("outliers"), measure.outliers, [&](const Reading& it) {
        write_identity(json, summary.ranks[it.rank]);
        json.key("value").number(it.value);
    });
}

void write_memory(Json& json, const MemoryCurve& curve) {
    json.array([&] {
        for (std::size_t i = 0; i < curve.steps().size(); ++i) {
            json.array([&] {
                json.raw(decimal(curve.seconds_at(i)));
                json.number(curve.steps()[i].most);
                json.raw(decimal(curve.steps()[i].mean(), 15));
            });
        }
    });
}

void write_job(Json& json, const Summary& summary, const std::vector<std::string>& more_notes) {
    json.key("ranks").number(summary.ranks.size());
    if (const std::optional<Run>& run = summary.run) {
        json.key("job").object([&] {
            if (!run->name.empty()) json.key("name").string(run->name.c_str());
            json.key("started").raw(decimal(run->started, 13));
            json.key("seconds").raw(decimal(run->seconds));
        });
    }
    write_objects(json.key("findings"), summary.findings,
                  [&](const MergedFinding& it) { write_finding(json, summary, it); });
    write_calls(json.key("calls"), summary);
    json.key("changed_calls").number(summary.changed_calls);
    json.key("spared_turns").number(summary.spared_turns);
    write_objects(json.key("states"), summary.states, [&](const auto& it) {
        json.key("subject").string(it.first.first.c_str());
        json.key("state").string(it.first.second.c_str());
        write_members(json, summary, it.second);
    });
    json.key("measures").object([&] {
        for (const Measure& it : summary.measures) {
            json.key(it.key).object([&] { write_measure(json, summary, it); });
        }
    });
    json.key("transfers").object([&] { write_transfers(json, summary); });
    write_memory(json.key("memory_over_time"), summary.memory);
    json.key("notes").array([&] {
        for (const auto* notes : {&summary.notes, &more_notes}) {
            for (const std::string& note : *notes) json.string(note.c_str());
        }
    });
}

}  // namespace

std::string render_json(const Merged& merged) {
    std::string text;
    Json json(text);
    json.object([&] {
        json.key("schema_version").number(1);
        write_job(json, merged.jobs.front(), merged.notes);
        write_objects(json.key("earlier_jobs"), std::span(merged.jobs).subspan(1),
                      [&](const Summary& job) { write_job(json, job, {}); });
        write_objects(json.key("skipped"), merged.skipped, [&](const Skipped& it) {
            json.key("path").string(it.path.c_str());
            json.key("reason").string(it.reason.c_str());
        });
    });
    return text + "\n";
}

}  // namespace mlc::tools::merged
