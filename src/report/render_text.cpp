#include <cinttypes>
#include <utility>

#include "base/changes.hpp"
#include "base/names.hpp"
#include "report/render.hpp"
#include "route/refusals.hpp"

namespace mlc::report {
namespace {

void usage_row(const char* group, const char* name, const Usage& usage, OutputBuffer& out) {
    if (usage.made == 0) return;
    out.print("  %10s %10s %9" PRIu64 "  %s ", size_text(usage.live_bytes).data(),
              size_text(usage.peak_bytes).data(), usage.made, group);
    out.printable(*name != '\0' ? name : "(unnamed)");
    out.print("\n");
}

void buffer_list(const char* title, const Buffers& buffers, OutputBuffer& out) {
    out.print("%s: %" PRIu64, title, buffers.count);
    if (buffers.count != 0) out.print(" (%s)", size_text(buffers.bytes).data());
    out.print("%s\n",
              buffers.count > buffers.largest.items().size() ? ", of which the largest:" : "");
    mlc_refusal_t explained = MLC_REFUSAL_NONE;
    for (const Buffer& buffer : buffers.largest.items()) {
        const cache::Allocation& it = buffer.allocation;
        out.print("  %p, %s, %s memory from %s on GPU %d", pointer_to(it.range.begin),
                  size_text(it.range.length()).data(), name_of(it.kind), maker_of(it.origin),
                  it.device);
        if (buffer.region[0] != '\0') out.print(", in region ");
        out.printable(buffer.region.data());
        out.print("\n");
        if (std::exchange(explained, buffer.refusal) == buffer.refusal) continue;
        out.print("    reason: %s\n    cure:   %s\n", route::explain(buffer.refusal).reason,
                  route::explain(buffer.refusal).cure);
    }
}

void labelled(const char* label, const Text& text, OutputBuffer& out) {
    out.print("  %-13s ", label);
    out.printable(text.c_str());
    out.print("\n");
}

void labelled(const char* label, const Site& site, OutputBuffer& out) {
    if (site.empty()) return;
    out.print("  %-13s ", label);
    print_site(site, out);
    out.print("\n");
}

void print_call(const char* name, SiteId site, OutputBuffer& out) {
    out.print("MPI_%s at ", name);
    print_site(site_of(site), out);
    out.print("\n");
}

void call_list(const Calls& calls, OutputBuffer& out) {
    if (calls.total.count == 0) return;
    out.print("calls: %" PRIu64 " took %s; ", calls.total.count,
              time_text(calls.total.nanoseconds).data());
    describe_changes(calls.changed, calls.spared_turns,
                     [&](std::string_view it) { out.append(it); });
    out.print("\n");
    FixedVector<const CallRow*, 5> longest;
    for (const CallRow& row : calls.by_site.items()) {
        const CallRow** const room = longest.make_room(
            [&](const CallRow* other) { return row.nanoseconds > other->nanoseconds; });
        if (room != nullptr) *room = &row;
    }
    for (const CallRow* row : longest.items()) {
        out.print("  %9s %10s in %" PRIu64 " x ", time_text(row->nanoseconds).data(),
                  size_text(row->bytes).data(), row->count);
        print_call(row->name, row->site, out);
        calls.for_each_way(*row, [&](const BufferRow& way) {
            if (!way.is_on_gpu()) return;
            out.print("%24s%s: %s\n", "", name_of(way.choice.way), explain(way.choice.reason));
        });
    }
}

void finding_list(std::span<const Finding> findings, OutputBuffer& out) {
    if (findings.empty()) out.print("findings: none\n");
    for (const Finding& finding : findings) {
        out.print("%s: ", finding.code);
        out.printable(finding.summary.c_str());
        out.print("\n");
        if (finding.call != nullptr) {
            out.print("  %-13s ", "call:");
            print_call(finding.call, finding.call_site, out);
        }
        labelled("allocated at:", finding.site, out);
        labelled("touched by:", finding.touched_by, out);
        labelled("evidence:", finding.evidence, out);
        labelled("cause:", finding.cause, out);
        labelled("cure:", finding.cure, out);
    }
    if (std::ranges::any_of(findings, [](const Finding& one) { return !one.site.empty(); })) {
        out.print(
            "for source lines, run with --report=json --report-dir=DIR, then `memlocus report "
            "DIR`\n");
    }
}

void path_list(const Paths& paths, OutputBuffer& out) {
    const char* separator = "";
    for (std::size_t path = 0; path < kPathNames.size(); ++path) {
        const Traffic& traffic = paths.each[path];
        if (traffic.copies == 0) continue;
        out.print("%s%s ", std::exchange(separator, ", "),
                  Path(path) == Path::kUnseen ? "other" : kPathNames[path]);
        if (static_cast<Path>(path) != Path::kUnseen) {
            out.print("%s in %" PRIu64 " %s", size_text(traffic.bytes).data(), traffic.copies,
                      traffic.copies == 1 ? "copy" : "copies");
        } else {
            out.print("%s (left to a peer, a network card or the CPU)",
                      size_text(traffic.bytes).data());
        }
    }
}

void transfer_list(const Report& data, OutputBuffer& out) {
    constexpr std::size_t kMostSitesShown = 5;
    const Transfers& transfers = data.transfers;
    out.print("transfers: ");
    if (!data.why_unwatched.empty()) {
        out.print("not watched, because ");
        out.printable(data.why_unwatched.c_str());
    } else if (transfers.by_path.sum().copies == 0) {
        out.print("none seen");
    } else {
        path_list(transfers.by_path, out);
    }
    out.print("\n");
    for (const RegionTraffic& row : transfers.by_region.items()) {
        out.print("  in region ");
        out.printable(row.name.data());
        out.print(": ");
        path_list(row.by_path, out);
        out.print("\n");
    }
    if (data.findings.items().empty()) return;
    const auto sites = transfers.by_site.items();
    for (const SiteTraffic& row : sites.first(std::min(sites.size(), kMostSitesShown))) {
        out.print("  allocated at ");
        print_site(site_of(row.site), out);
        out.print(": ");
        path_list(row.by_path, out);
        out.print("\n");
    }
}

void adapter_line(const Adapter& adapter, OutputBuffer& out) {
    out.printable(adapter.name.data());
    out.print("%s: %s (", adapter.noun(), adapter.is_in_effect() ? "in effect" : "not in effect");
    out.printable(adapter.detail.c_str());
    out.print(")\n");
}

void usage_heading(OutputBuffer& out) { out.print("  %10s %10s %9s\n", "live", "peak", "made"); }

void region_rows(const Report& data, OutputBuffer& out) {
    for (const NamedUsage& row : data.by_region_name.items()) {
        usage_row("region", row.name.data(), row.usage, out);
    }
    usage_row("regions", "of other names", data.other_regions, out);
}

constexpr const char* kNotZeroCopy = "message buffers whose kind of memory could not go zero-copy";

// It moved GPU messages in the default mode, and ended, with nothing to complain of.
bool is_healthy_rank(const ProcessInfo& process, const Report& data) {
    return data.transfers.by_path.sum().copies != 0 && data.why_unwatched.empty() &&
           data.findings.items().empty() && data.not_zero_copy.count == 0 &&
           *process.state.reason == '\0' && std::string_view(process.ending.how) == "exit";
}

// It lists no allocations: every MPI keeps some to the end, and they would read as leaks.
void short_form(const Report& data, OutputBuffer& out) {
    finding_list(data.findings.items(), out);
    call_list(data.calls, out);
    transfer_list(data, out);
    for (const Adapter& adapter : data.adapters.items()) {
        if (adapter.is_in_effect()) adapter_line(adapter, out);
    }
    buffer_list(kNotZeroCopy, data.not_zero_copy, out);
    for (const mlc_kind_t kind : {MLC_KIND_DEVICE, MLC_KIND_MANAGED}) {
        const Usage& usage = data.by_kind[kind];
        if (usage.made == 0) continue;
        out.print("%s memory, the libraries' included: %s at the peak, %s at exit\n", name_of(kind),
                  size_text(usage.peak_bytes).data(), size_text(usage.live_bytes).data());
    }
    if (!data.by_region_name.items().empty()) usage_heading(out);
    region_rows(data, out);
}

void long_form(const ProcessInfo& process, const Report& data, OutputBuffer& out) {
    out.print("ended: %s", process.ending.how);
    if (process.ending.signal != 0) out.print(" %d", process.ending.signal);
    out.print("\n");
    finding_list(data.findings.items(), out);
    call_list(data.calls, out);
    transfer_list(data, out);
    out.print("mode: %s", process.state.mode);
    if (*process.state.reason != '\0') out.print(", because ");
    out.printable(process.state.reason);
    out.print("\n");
    for (const Adapter& adapter : data.adapters.items()) {
        if (adapter.status != stack::Status::kAbsent) adapter_line(adapter, out);
    }

    const bool sees_all = (process.state.hooks & MLC_HOOKS_BISTRO) != 0;
    out.print("memory%s:\n", sees_all ? "" : " (as far as this mode sees it)");
    usage_heading(out);
    for (unsigned kind = 0; kind < data.by_kind.size(); ++kind) {
        usage_row("kind", name_of(static_cast<mlc_kind_t>(kind)), data.by_kind[kind], out);
    }
    for (unsigned origin = 0; origin < data.by_origin.size(); ++origin) {
        usage_row("origin", name_of(static_cast<mlc_origin_t>(origin)), data.by_origin[origin],
                  out);
    }
    region_rows(data, out);

    out.print("lookups that went to the driver: %" PRIu64 "\n", data.driver_lookups);
    buffer_list(kNotZeroCopy, data.not_zero_copy, out);
    buffer_list("allocations not freed", data.not_freed, out);
}

}  // namespace

// Without %f, whose decimal point the program's locale could change.
std::array<char, 32> size_text(std::uint64_t bytes) {
    std::array<char, 32> text{};
    if (bytes < 1024) {
        std::snprintf(text.data(), text.size(), "%" PRIu64 " B", bytes);
        return text;
    }
    const char* unit = "KMGTPE";
    for (; bytes >= 1024 * 1024UL; bytes /= 1024) ++unit;
    std::snprintf(text.data(), text.size(), "%" PRIu64 ".%" PRIu64 " %ciB", bytes / 1024,
                  bytes % 1024 * 10 / 1024, *unit);
    return text;
}

std::array<char, 32> time_text(std::uint64_t nanoseconds) {
    std::array<char, 32> text{};
    const auto [unit, name] = nanoseconds < 1'000'000       ? std::pair(1'000, "us")
                              : nanoseconds < 1'000'000'000 ? std::pair(1'000'000, "ms")
                                                            : std::pair(1'000'000'000, "s");
    std::snprintf(text.data(), text.size(), "%" PRIu64 ".%" PRIu64 " %s", nanoseconds / unit,
                  nanoseconds % unit * 10 / unit, name);
    return text;
}

void render_text(const ProcessInfo& process, const Report& data, OutputBuffer& out) {
    out.print("== memlocus report: ");
    if (process.rank) out.print("rank %ld, ", *process.rank);
    out.print("process %ld ==\ncommand: ", process.pid);
    out.printable(process.command);
    out.print("\nhost: ");
    out.printable(process.host);
    out.print("\n");
    if (is_healthy_rank(process, data)) return short_form(data, out);
    long_form(process, data, out);
}

}  // namespace mlc::report
