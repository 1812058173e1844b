#include "report/diagnosis.hpp"

#include <cinttypes>

#include "report/render.hpp"
#include "route/way.hpp"
#include "stack/job.hpp"
#include "stack/transports.hpp"

namespace mlc::report {
namespace {

using route::Reason, route::Way, stack::Status;

constexpr std::uint64_t kMiB = 1 << 20;

struct Words {
    const char* code;
    const char* summary;
    const char* cause;
    const char* cure;
};

// One is made at a time, and not on the stack, which may be small.
constinit Finding draft MLC_GUARDED_BY(state_lock);

[[gnu::noinline]] Finding& begin(const Words& words) MLC_REQUIRES(state_lock) {
    static constexpr Finding kBlank;
    draft = kBlank;
    draft.code = words.code;
    draft.summary = Text::format("%s", words.summary);
    draft.cause = Text::format("%s", words.cause);
    draft.cure = Text::format("%s", words.cure);
    return draft;
}

std::uint64_t mean_size(const BufferRow& row) {
    return row.count != 0 ? row.bytes() / row.count : 0;
}

// One finding for all the buffers that `concerns` accepts. It names the call that took longest.
[[gnu::noinline]] void find_among(Report& report, const Words& words,
                                  FunctionRef<bool(const BufferRow&)> concerns)
    MLC_REQUIRES(state_lock) {
    Finding& finding = begin(words);
    const BufferRow* worst = nullptr;
    std::uint64_t count = 0;
    for (const BufferRow& row : report.calls.buffers.items()) {
        if (!concerns(row)) continue;
        if (worst == nullptr || row.nanoseconds > worst->nanoseconds) worst = &row;
        count += row.count;
        finding.nanoseconds += row.nanoseconds;
        finding.sent_bytes += row.sent;
        finding.received_bytes += row.received;
    }
    if (worst == nullptr) return;
    const CallRow& call = report.calls.by_site.items()[worst->call];
    finding.call = call.name;
    finding.call_site = call.site;
    finding.site = site_of(worst->source.site);
    finding.evidence = Text::format(
        "%" PRIu64 " such %s took %s, with %s sent and %s received", count,
        count == 1 ? "buffer" : "buffers", time_text(finding.nanoseconds).data(),
        size_text(finding.sent_bytes).data(), size_text(finding.received_bytes).data());
    report.add_finding(finding);
}

// Routing is off, and would have sent these by a quicker way.
void find_unrouted(Report& report) MLC_REQUIRES(state_lock) {
    constexpr std::uint64_t kLong = route::kSmallMessage + 1;
    constexpr struct {
        Reason reason;
        std::uint64_t least_size;
        const char* code;
        const char* summary;
    } kRules[] = {
        {Reason::kUnshareable, kLong, "staged", "long messages were staged by the MPI"},
        {Reason::kComputed, kLong, "staged",
         "long buffers went to the CPU, to be reduced or converted"},
        {Reason::kWithinRank, kLong, "staged", "the MPI copied a rank's own data through the host"},
        {Reason::kSlowBroadcast, kLong, "staged", "long broadcasts went through the host"},
        {Reason::kManaged, kLong, "managed-memory", "long messages were in managed memory"},
        {Reason::kOnCpu, kLong, "managed-memory", "the driver copied managed memory for the MPI"},
        {Reason::kDatatype, 1024, "small-copies", "a datatype was moved in small copies"},
    };
    for (const auto& rule : kRules) {
        const auto concerns = [&](const BufferRow& row) {
            return row.choice.reason == rule.reason && mean_size(row) >= rule.least_size;
        };
        // Each allocation site has a finding of its own, at its first row.
        const std::span<const BufferRow> rows = report.calls.buffers.items();
        for (const BufferRow& first : rows) {
            const auto is_alike = [&](const BufferRow& row) {
                return row.source.site == first.source.site && concerns(row);
            };
            if (concerns(first) && &*std::ranges::find_if(rows, is_alike) == &first)
                find_among(report, {rule.code, rule.summary, explain(rule.reason), kUseRouting},
                           is_alike);
        }
    }
}

// The MPI was given long messages in memory that IPC can share, and copied them to the host.
void find_missing_ipc(Report& report) MLC_REQUIRES(state_lock) {
    const Calls& calls = report.calls;
    const auto is_fit = [&](const BufferRow& row) {
        const auto [way, reason] = row.choice;
        return mean_size(row) >= kMiB &&
               (reason == Reason::kShareable || reason == Reason::kNoIpc ||
                (way == Way::kDeviceHop && (calls.is_routed || reason == Reason::kNew)));
    };
    std::uint64_t fit = 0;
    std::uint64_t unfit = 0;  // which the MPI may stage for other reasons
    for (const BufferRow& row : calls.buffers.items()) {
        if (is_fit(row)) {
            fit += row.bytes();
        } else if (row.is_on_gpu() && calls.choice_of(row).way == Way::kDirect) {
            unfit += row.bytes();
        }
    }
    if (fit < 8 * kMiB || report.transfers.staged_bytes <= unfit + fit / 2 ||
        stack::ranks_on_node() == 1)
        return;
    Words words{"staged", "long messages went through the host, not by IPC",
                "the MPI used no IPC between these ranks",
                "undo the setting that `memlocus doctor` names, if the peer's buffer is on a GPU "
                "of this node"};
    if (report.transfers.is_staged_by_ucx && !stack::ucx_allows("cuda_ipc")) {
        words.cause = "UCX_TLS leaves out cuda_ipc, so UCX has no IPC";
        words.cure = "allow cuda_ipc in UCX_TLS, or unset UCX_TLS";
    } else if (!report.transfers.is_staged_by_ucx && !stack::open_mpi_allows_smcuda()) {
        words.cause = "Open MPI's btl list leaves out smcuda, the one with IPC under pml ob1";
        words.cure = "allow smcuda in --mca btl (OMPI_MCA_btl), or leave that list unset";
    } else if (stack::spans_nodes()) {
        return;  // the peers may have been on other nodes
    }
    find_among(report, words, is_fit);
}

void find_lack_of_staging(Report& report) MLC_REQUIRES(state_lock) {
    find_among(report,
               {"no-staging", "long messages could not take the device hop",
                "there was no room for staging on the GPU",
                "raise MEMLOCUS_STAGING_LIMIT, and leave an eighth of the GPU's memory free"},
               [](const BufferRow& row) {
                   return row.choice.reason == Reason::kNoStaging && mean_size(row) >= kMiB;
               });
}

void find_turns(Report& report) MLC_REQUIRES(state_lock) {
    constexpr std::uint64_t kLeastCalls = 16;
    const Calls& calls = report.calls;
    if (calls.in_turns.count < kLeastCalls) return;
    Finding& finding = begin({"shared-gpu", "the rank took turns on its GPU with other processes",
                              "without MPS, one process uses a GPU at a time, and each kernel and "
                              "each copy within it waits for its turn",
                              "run with `memlocus run --mps`"});
    const CallRow& worst =
        *std::ranges::max_element(calls.by_site.items(), {}, &CallRow::nanoseconds);
    finding.call = worst.name;
    finding.call_site = worst.site;
    finding.nanoseconds = calls.in_turns.nanoseconds;
    finding.evidence = Text::format("%" PRIu64 " MPI calls took %s meanwhile", calls.in_turns.count,
                                    time_text(finding.nanoseconds).data());
    report.add_finding(finding);
}

void find_unsynchronized(Report& report, const CallRow& call) MLC_REQUIRES(state_lock) {
    Finding& finding =
        begin({"unsynchronized", "the GPU was still writing a buffer that was passed to MPI",
               "the program did not wait for the kernel or copy that writes the buffer",
               "synchronise its stream before the call, as with cudaStreamSynchronize"});
    finding.is_fault = true;
    finding.call = call.name;
    finding.call_site = call.site;
    finding.site = site_of(call.unsynchronized.site);
    finding.evidence =
        Text::format("in %" PRIu64 " of %" PRIu64
                     " calls it changed while memlocus waited, first at byte %" PRIu64,
                     call.unsynchronized.count, std::max(call.count, call.unsynchronized.count),
                     call.unsynchronized.byte);
    report.add_finding(finding);
}

void find_unpinned(Report& report) MLC_REQUIRES(state_lock) {
    Finding& finding = begin({"unpinned", "Open MPI could not pin its shared memory",
                              "its file is on a disk, which cuMemHostRegister refuses",
                              "set OMPI_MCA_shmem_mmap_relocate_backing_file=1"});
    finding.evidence = Text::format("it slows only what the MPI stages, which was %s",
                                    size_text(report.transfers.staged_bytes).data());
    report.add_finding(finding);
}

void find_held(Report& report) MLC_REQUIRES(state_lock) {
    Finding& finding =
        begin({"held-mappings", "peers' mappings may hold memory that was freed",
               "the MPI keeps a peer's buffer mapped, and the driver frees it only when the last "
               "mapping is closed",
               report.calls.is_routed || report.calls.total.count == 0
                   ? "reuse the message buffers, or take them from a memlocus pool"
                   : kUseRouting});
    finding.site = site_of(report.transfers.held_site);
    finding.evidence =
        Text::format("%s was exported for IPC and freed, and the job went on at other addresses",
                     size_text(report.transfers.held_bytes).data());
    report.add_finding(finding);
}

void find_adapter(Report& report, const Adapter& adapter) MLC_REQUIRES(state_lock) {
    const char* cure = "remove that cause; `memlocus doctor` says what this MPI can get";
    if (adapter.status == Status::kSwitchedOff) cure = "unset that variable";
    if (adapter.status == Status::kLoadedAhead) cure = "start the program with `memlocus run`";
    Finding& finding = begin({"adapter-off", "", adapter.detail.c_str(), cure});
    finding.summary = Text::format("%s%s%s is not in effect", *adapter.noun() != '\0' ? "the " : "",
                                   adapter.name.data(), adapter.noun());
    finding.evidence = Text::format("the process allocated GPU memory, and ran without it");
    report.add_finding(finding);
}

}  // namespace

void diagnose(Report& report) {
    for (const CallRow& call : report.calls.by_site.items()) {
        if (call.unsynchronized.count != 0) find_unsynchronized(report, call);
    }
    report.calls.is_routed ? find_lack_of_staging(report) : find_unrouted(report);
    find_missing_ipc(report);
    find_turns(report);
    if (report.transfers.has_failed_to_pin) find_unpinned(report);
    if (report.transfers.held_bytes >= 256 * kMiB) find_held(report);
    if (report.by_kind[MLC_KIND_DEVICE].made + report.by_kind[MLC_KIND_MANAGED].made == 0) return;
    for (const Adapter& adapter : report.adapters.items()) {
        if (is_kept_out(adapter.status)) find_adapter(report, adapter);
    }
}

}  // namespace mlc::report
