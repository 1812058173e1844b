#include "report/diagnosis.hpp"

#include <cinttypes>

#include "base/names.hpp"
#include "report/collector.hpp"
#include "report/render.hpp"
#include "route/refusals.hpp"
#include "stack/transports.hpp"

namespace mlc::report {
namespace {

using stack::Software, stack::Status;

constexpr std::uint64_t kKiB = 1024;
constexpr std::uint64_t kLeastStaged = 256 * kKiB;
constexpr std::uint64_t kLeastPieces = 128;
constexpr std::uint64_t kLeastHeld = 256 * kKiB * kKiB;
// Open MPI stages a few messages while two ranks agree on IPC.
constexpr std::uint64_t kMostWarmUpMessages = 16;
// MPICH stages a shorter buffer on purpose, until it is used again.
constexpr std::uint64_t kMpichIpcThreshold = kKiB * kKiB;

bool is_in_effect(const ReportData& data, Software software) {
    return std::ranges::any_of(data.adapters.items(), [&](const Adapter& adapter) {
        return adapter.is_in_effect() && adapter.serves(software);
    });
}

// Null if all the room is taken by worse ones.
Finding* begin_finding(ReportData& data, const char* code, std::uint64_t cost, SiteId site) {
    static constexpr Finding kBlank;
    Finding* const finding = data.room_for_finding(cost);
    if (finding == nullptr) return nullptr;
    *finding = kBlank;
    finding->code = code;
    finding->cost_microseconds = cost;
    finding->site = site_of(site);
    return finding;
}

[[gnu::noinline]] void explain(Finding& finding, const char* cause, const char* cure) {
    finding.cause = Text::format("%s", cause);
    finding.cure = Text::format("%s", cure);
}

mlc_refusal_t refusal_of(const SiteTraffic& traffic) {
    if (traffic.kind == MLC_KIND_MANAGED) return MLC_REFUSAL_MANAGED_MEMORY;
    switch (traffic.origin) {
        case MLC_ORIGIN_POOL: return MLC_REFUSAL_POOL_MEMORY;
        case MLC_ORIGIN_VMM: return MLC_REFUSAL_VMM_MEMORY;
        case MLC_ORIGIN_GRAPH: return MLC_REFUSAL_GRAPH_MEMORY;
        case MLC_ORIGIN_VARIABLE: return MLC_REFUSAL_VARIABLE;
        default: return MLC_REFUSAL_IMPORTED;
    }
}

void blame_memory(const SiteTraffic& traffic, Finding& finding) {
    const route::Explanation why = route::explain(refusal_of(traffic));
    explain(finding, why.reason, why.cure);
}

// Whether a setting is known to keep IPC out of the stack. If so, and `finding` is given, says so.
bool blame_setting(const ReportData& data, const SiteTraffic& traffic, Finding* finding) {
    if (is_in_effect(data, Software::kMpich)) return false;  // it has IPC of its own
    if (traffic.is_staged_by_ucx) {
        if (stack::ucx_allows("cuda_ipc")) return false;
        if (finding != nullptr) {
            explain(*finding, "UCX_TLS leaves out cuda_ipc, so UCX has no IPC",
                    "allow cuda_ipc in UCX_TLS, or unset UCX_TLS");
        }
        return true;
    }
    const bool may_be_ob1 =
        !is_in_effect(data, Software::kUcx) || !stack::open_mpi_allows_pml_ucx();
    if (!may_be_ob1 || stack::open_mpi_allows_smcuda()) return false;
    if (finding != nullptr) {
        explain(*finding, "Open MPI's btl list leaves out smcuda, the one with IPC under pml ob1",
                "allow smcuda in --mca btl (OMPI_MCA_btl), or leave that list unset");
    }
    return true;
}

void blame_stack(const ReportData& data, const SiteTraffic& traffic, Finding& finding) {
    if (blame_setting(data, traffic, &finding)) return;
    explain(finding,
            data.transfers.has_used_ipc
                ? "this memory is fit for IPC, and the MPI has IPC. So the peer's buffer is unfit "
                  "or on the host, the peer is on another node or an unconnected GPU, or a "
                  "collective reduces on the CPU"
                : "this memory is fit for IPC, but this rank used none. So the MPI has it turned "
                  "off, the peer's buffer is unfit or on the host, the peer is on another node, or "
                  "a collective reduces on the CPU",
            "follow the peer's findings, if it has any; `memlocus doctor` names the settings that "
            "turn IPC off");
}

bool is_staged(const ReportData& data, const SiteTraffic& traffic) {
    if (traffic.staged.bytes < kLeastStaged) return false;
    if (traffic.is_unfit) return true;
    if (is_in_effect(data, Software::kMpich) && traffic.longest_staged < kMpichIpcThreshold)
        return false;
    if (!data.transfers.has_used_ipc || blame_setting(data, traffic, nullptr)) return true;
    return traffic.staged_messages > kMostWarmUpMessages &&
           traffic.staged.bytes > traffic.by_path[Path::kIpc].bytes / 4;
}

void find_staged(ReportData& data, const SiteTraffic& traffic) {
    Finding* const finding = begin_finding(data, "staged", traffic.staged_cost(), traffic.site);
    if (finding == nullptr) return;
    const bool bounced = traffic.by_path[Path::kBounce].bytes > traffic.by_path[Path::kHost].bytes;
    finding->summary = Text::format("%s of large messages went through %s, not by IPC",
                                    size_text(traffic.staged.bytes).data(),
                                    bounced ? "a bounce buffer on the GPU" : "the host");
    finding->evidence = Text::format(
        "%s memory of origin %s: %s through the host, %s through a bounce buffer, %s by IPC",
        name_of(traffic.kind), name_of(traffic.origin),
        size_text(traffic.by_path[Path::kHost].bytes).data(),
        size_text(traffic.by_path[Path::kBounce].bytes).data(),
        size_text(traffic.by_path[Path::kIpc].bytes).data());
    if (!traffic.is_unfit) return blame_stack(data, traffic, *finding);
    blame_memory(traffic, *finding);
    offer_routing(*finding);
    if (!blame_setting(data, traffic, nullptr)) return;
    const Text first_cure = finding->cure;  // neither cure is enough alone
    const Text first_cause = finding->cause;
    blame_setting(data, traffic, finding);
    if (routing_status() == Status::kInEffect) return;  // once there is IPC, this memory hops
    finding->cause = Text::format("%s; also, %s", first_cause.c_str(), finding->cause.c_str());
    finding->cure = Text::format("%s; also, %s", first_cure.c_str(), finding->cure.c_str());
}

void find_pieces(ReportData& data, const SiteTraffic& traffic) {
    Finding* const finding =
        begin_finding(data, "small-copies", traffic.pieces_cost(), traffic.site);
    if (finding == nullptr) return;
    finding->summary =
        Text::format("a datatype was moved in %" PRIu64 " small copies", traffic.pieces.copies);
    finding->evidence = Text::format(
        "they average %s, and lie apart on the GPU but side by side in the MPI's buffer",
        size_text(traffic.pieces.bytes / traffic.pieces.copies).data());
    explain(*finding, "the MPI calls the driver once for each block of a non-contiguous datatype",
            "pack the blocks into a contiguous GPU buffer, with a kernel or cudaMemcpy2D, and "
            "send that; unpack likewise");
    offer_routing(*finding);
}

void find_managed(ReportData& data, const SiteTraffic& traffic) {
    Finding* const finding =
        begin_finding(data, "managed-memory", traffic.managed_cost(), traffic.site);
    if (finding == nullptr) return;
    finding->summary = Text::format("%s of large messages were in managed memory",
                                    size_text(traffic.managed.bytes).data());
    finding->evidence = Text::format(
        "no copy of the driver's moved %s of them; the CPU's copies make the pages migrate",
        size_text(traffic.by_path[Path::kUnseen].bytes).data());
    const route::Explanation why = route::explain(MLC_REFUSAL_MANAGED_MEMORY);
    explain(*finding, why.reason, why.cure);
    offer_routing(*finding);
}

void find_held(ReportData& data) {
    Finding* const finding = begin_finding(data, "held-mappings", 0, data.transfers.held_site);
    if (finding == nullptr) return;
    finding->summary = Text::format("peers' mappings may hold %s that this rank has freed",
                                    size_text(data.transfers.held_bytes).data());
    finding->evidence = Text::format(
        "buffers were exported for IPC and freed, and the job went on at other addresses");
    explain(*finding,
            "UCX and Open MPI keep a peer's buffer mapped, and the driver frees it only when the "
            "last mapping is closed",
            "reuse the message buffers, or take them from a memlocus pool");
}

void find_adapter(ReportData& data, const Adapter& adapter) {
    Finding* const finding = begin_finding(data, "adapter-off", 0, 0);
    if (finding == nullptr) return;
    const char* cure = "remove that cause; `memlocus doctor` says what this MPI can get";
    if (adapter.status == Status::kSwitchedOff) cure = "unset that variable";
    if (adapter.status == Status::kLoadedAhead) cure = "start the program with `memlocus run`";
    finding->summary =
        Text::format("%s%s%s is not in effect", *adapter.noun() != '\0' ? "the " : "",
                     adapter.name.data(), adapter.noun());
    finding->evidence = Text::format("the process allocated GPU memory, and ran without it");
    explain(*finding, adapter.detail.c_str(), cure);
}

}  // namespace

[[gnu::noinline]] void offer_routing(Finding& finding) {
    if (routing_status() != Status::kIdle) return;
    finding.cure =
        Text::format("drop --no-zero-copy (MEMLOCUS_ZERO_COPY=no), or %s", finding.cure.c_str());
}

void diagnose(ReportData& data) {
    for (const SiteTraffic& traffic : data.transfers.by_site.items()) {
        if (is_staged(data, traffic)) {
            find_staged(data, traffic);
        } else if (traffic.managed.bytes >= kLeastStaged) {
            find_managed(data, traffic);
        }
        if (traffic.pieces.copies >= kLeastPieces) find_pieces(data, traffic);
    }
    if (data.transfers.held_bytes >= kLeastHeld) find_held(data);
    if (data.by_kind[MLC_KIND_DEVICE].made + data.by_kind[MLC_KIND_MANAGED].made == 0) return;
    for (const Adapter& adapter : data.adapters.items()) {
        if (is_kept_out(adapter.status)) find_adapter(data, adapter);
    }
}

}  // namespace mlc::report
