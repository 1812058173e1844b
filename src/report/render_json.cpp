#include <cinttypes>
#include <utility>

#include "base/names.hpp"
#include "report/render.hpp"
#include "route/refusals.hpp"

namespace mlc::report {
namespace {

constexpr int kSchemaVersion = 1;

// An object or an array, open for as long as it is in scope.
class Group {
  public:
    Group(OutputBuffer& out, const char* brackets) : page_(out), close_(brackets[1]) {
        page_.print("%c", brackets[0]);
    }
    ~Group() { page_.print("%c", close_); }
    Group(const Group&) = delete;
    Group& operator=(const Group&) = delete;

    OutputBuffer& item() {
        if (!std::exchange(first_, false)) page_.print(", ");
        return page_;
    }
    OutputBuffer& member(const char* name) {
        item().json_string(name);
        page_.print(": ");
        return page_;
    }
    void text(const char* name, const char* value) { member(name).json_string(value); }
    void number(const char* name, std::int64_t value) { member(name).print("%" PRId64, value); }
    void count(const char* name, std::uint64_t value) { member(name).print("%" PRIu64, value); }

  private:
    OutputBuffer& page_;
    char close_;
    bool first_ = true;
};

void usage(OutputBuffer& out, const Usage& it) {
    Group object(out, "{}");
    object.count("live_bytes", it.live_bytes);
    object.count("live_count", it.live_count);
    object.count("peak_bytes", it.peak_bytes);
    object.count("made", it.made);
}

template <class Key>
void usage_by(OutputBuffer& out, std::span<const Usage> rows) {
    Group object(out, "{}");
    for (std::size_t key = 0; key < rows.size(); ++key) {
        if (rows[key].made != 0) usage(object.member(name_of(static_cast<Key>(key))), rows[key]);
    }
}

void memory(OutputBuffer& out, const ReportData& data) {
    Group object(out, "{}");
    usage_by<mlc_kind_t>(object.member("by_kind"), data.by_kind);
    usage_by<mlc_origin_t>(object.member("by_origin"), data.by_origin);
    usage(object.member("other_regions"), data.other_regions);
    Group names(object.member("by_region"), "{}");
    for (const NamedUsage& row : data.by_region_name.items()) {
        usage(names.member(row.name.data()), row.usage);
    }
}

void adapters(OutputBuffer& out, const ReportData& data) {
    Group all(out, "{}");
    for (const Adapter& adapter : data.adapters.items()) {
        Group one(all.member(adapter.name.data()), "{}");
        one.member("in_effect").print("%s", adapter.in_effect ? "true" : "false");
        one.text("detail", adapter.detail.c_str());
    }
}

void buffers(OutputBuffer& out, const Buffers& list) {
    Group object(out, "{}");
    object.count("count", list.count);
    object.count("bytes", list.bytes);
    Group largest(object.member("largest"), "[]");
    for (const Buffer& buffer : list.largest.items()) {
        const cache::Allocation& it = buffer.allocation;
        Group one(largest.item(), "{}");
        one.member("base").print("\"%p\"", pointer_to(it.range.begin));
        one.count("length", it.range.length());
        one.count("id", it.id);
        one.text("kind", name_of(it.kind));
        one.text("origin", name_of(it.origin));
        one.number("device", it.device);
        if (buffer.refusal == MLC_REFUSAL_NONE) continue;
        one.text("region", buffer.region.data());
        one.text("reason", route::explain(buffer.refusal).reason);
        one.text("cure", route::explain(buffer.refusal).cure);
    }
}

}  // namespace

void render_json(const ProcessInfo& process, const ReportData& data, OutputBuffer& out) {
    {
        Group report(out, "{}");
        report.number("schema_version", kSchemaVersion);
        report.number("process", process.pid);
        if (process.rank) report.number("rank", *process.rank);
        report.text("mode", process.state.mode);
        report.text("reason", process.state.reason);
        adapters(report.member("adapters"), data);
        memory(report.member("memory"), data);
        report.count("driver_lookups", data.driver_lookups);
        buffers(report.member("not_zero_copy"), data.not_zero_copy);
        buffers(report.member("not_freed"), data.not_freed);
    }
    out.print("\n");
}

}  // namespace mlc::report
