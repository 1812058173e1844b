#include <cinttypes>

#include "base/names.hpp"
#include "report/render.hpp"
#include "route/refusals.hpp"

namespace mlc::report {
namespace {

// Without %f, whose decimal point the program's locale could change.
Text size(std::uint64_t bytes) {
    if (bytes < 1024) return Text::format("%" PRIu64 " B", bytes);
    const char* unit = "KMGTPE";
    for (; bytes >= 1024 * 1024UL; bytes /= 1024) ++unit;
    return Text::format("%" PRIu64 ".%" PRIu64 " %ciB", bytes / 1024, bytes % 1024 * 10 / 1024,
                        *unit);
}

void usage_row(const char* group, const char* name, const Usage& usage, Page& page) {
    if (usage.made == 0) return;
    page.print("  %10s %10s %9" PRIu64 "  %s ", size(usage.live_bytes).c_str(),
               size(usage.peak_bytes).c_str(), usage.made, group);
    page.printable(*name != '\0' ? name : "(unnamed)");
    page.print("\n");
}

void buffer_list(const char* title, const Buffers& buffers, Page& page) {
    page.print("%s: %" PRIu64, title, buffers.count);
    if (buffers.count != 0) page.print(" (%s)", size(buffers.bytes).c_str());
    page.print("%s\n",
               buffers.count > buffers.largest.items().size() ? ", of which the largest:" : "");
    for (const Buffer& buffer : buffers.largest.items()) {
        const cache::Allocation& it = buffer.allocation;
        page.print("  %p, %s, %s memory of origin %s on GPU %d", pointer_to(it.range.begin),
                   size(it.range.length()).c_str(), name_of(it.kind), name_of(it.origin),
                   it.device);
        if (buffer.region[0] != '\0') page.print(", in region ");
        page.printable(buffer.region.data());
        page.print("\n");
        if (buffer.refusal == MLC_REFUSAL_NONE) continue;
        page.print("    reason: %s\n    cure:   %s\n", route::explain(buffer.refusal).reason,
                   route::explain(buffer.refusal).cure);
    }
}

}  // namespace

void render_text(const Subject& subject, const Facts& facts, Page& page) {
    page.print("== memlocus report: ");
    if (subject.rank) page.print("rank %ld, ", *subject.rank);
    page.print("process %ld ==\nmode: %s", subject.process, subject.state.mode);
    if (*subject.state.reason != '\0') page.print(", because ");
    page.printable(subject.state.reason);
    page.print("\n");
    for (const Adapter& adapter : facts.adapters.items()) {
        page.printable(adapter.name.data());
        page.print(" adapter: %s (", adapter.in_effect ? "in effect" : "not in effect");
        page.printable(adapter.detail.c_str());
        page.print(")\n");
    }

    page.print(
        "memory%s:\n  %10s %10s %9s\n",
        (subject.state.hooks & MLC_HOOKS_BISTRO) != 0 ? "" : " (as far as this mode sees it)",
        "live", "peak", "made");
    for (unsigned kind = 0; kind < facts.by_kind.size(); ++kind) {
        usage_row("kind", name_of(static_cast<mlc_kind_t>(kind)), facts.by_kind[kind], page);
    }
    for (unsigned origin = 0; origin < facts.by_origin.size(); ++origin) {
        usage_row("origin", name_of(static_cast<mlc_origin_t>(origin)), facts.by_origin[origin],
                  page);
    }
    for (const NamedUsage& row : facts.by_region_name.items()) {
        usage_row("region", row.name.data(), row.usage, page);
    }
    usage_row("regions", "of other names", facts.other_regions, page);

    page.print("lookups that went to the driver: %" PRIu64 "\n", facts.driver_lookups);
    buffer_list("message buffers that could not go zero-copy", facts.copied, page);
    buffer_list("allocations not freed", facts.unfreed, page);
}

}  // namespace mlc::report
