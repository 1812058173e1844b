#include "tools/check/check.hpp"

#include <algorithm>
#include <cstdio>
#include <string>
#include <vector>

#include "memlocus.h"
#include "tools/check/compare.hpp"
#include "tools/check/way.hpp"

namespace mlc::tools {
namespace {

enum ExitStatus { kAllAgree = 0, kDifference = 1, kNoGpu = 3 };

enum class Verdict { kAgrees, kUnsupported, kFails };

struct Row {
    Verdict verdict = Verdict::kAgrees;
    std::string result = "ok";
    const char* kind = "-";
    const char* origin = "-";
    std::string bytes = "-";
};

void print_row(std::string_view way, const Row& row) {
    std::printf("%-25.*s %-8s %-12s %9s  %s\n", static_cast<int>(way.size()), way.data(), row.kind,
                row.origin, row.bytes.c_str(), row.result.c_str());
    std::fflush(stdout);  // if the next way crashes the driver, the table shows how far we got
}

// We call the driver through dlsym, which only entry patches see.
Tolerance tolerance_in(const mlc_state_t& state) {
    return state.hooks == MLC_HOOKS_RELOC ? Tolerance::kUnseenRegistrationReadsAsHost
                                          : Tolerance::kNone;
}

Row try_way(Gpu& gpu, const Way& way, Tolerance tolerance) {
    Row row;
    const auto note = [&row](Verdict verdict, const std::string& result) {
        if (row.verdict != Verdict::kAgrees) return;
        row.verdict = verdict;
        row.result = result;
    };
    try {
        Lease lease(gpu, way);
        const Buffer& shown = *std::ranges::min_element(lease.buffers(), {},  //
                                                        &Buffer::outlives_release);
        row.kind = mlc_kind_string(shown.kind);
        row.origin = mlc_origin_string(shown.origin);
        row.bytes = std::to_string(shown.length);

        const auto compare_all = [&](auto compare) {
            for (const Buffer& buffer : lease.buffers()) {
                const std::string difference = compare(gpu.driver, buffer, tolerance);
                if (!difference.empty()) note(Verdict::kFails, "DIFFERS: " + difference);
            }
        };
        compare_all(compare_live);
        if (mlc_kind(as_pointer(shown.base)) == MLC_KIND_HOST) {
            note(Verdict::kAgrees, "ok: reads as host, which is safe");
        }
        lease.release();
        compare_all(compare_released);
    } catch (const Unsupported& reason) {
        note(Verdict::kUnsupported, std::string("not supported: ") + reason.what());
    } catch (const Failure& failure) {
        note(Verdict::kFails, std::string("FAILED: ") + failure.what());
    }
    return row;
}

ExitStatus try_ways(Gpu& gpu, std::span<const Way> ways) {
    char name[256] = "";
    gpu.driver.cuDeviceGetName(name, sizeof name, 0);
    mlc_state_t state{};
    state.struct_size = sizeof state;
    mlc_state_get(&state);
    std::printf("%s, CUDA %d.%d, mode %s%s%s\n\n", name, state.driver_version / 1000,
                state.driver_version % 1000 / 10, state.mode, *state.reason ? ": " : "",
                state.reason);

    std::vector<Verdict> verdicts;
    print_row("WAY", {.result = "RESULT", .kind = "KIND", .origin = "ORIGIN", .bytes = "BYTES"});
    for (const Way& way : ways) {
        const Row row = try_way(gpu, way, tolerance_in(state));
        print_row(way.name, row);
        verdicts.push_back(row.verdict);
    }

    const auto count = [&](Verdict verdict) { return std::ranges::count(verdicts, verdict); };
    std::printf("\n%td ok, %td not supported, %td failed\n", count(Verdict::kAgrees),
                count(Verdict::kUnsupported), count(Verdict::kFails));
    return count(Verdict::kFails) == 0 ? kAllAgree : kDifference;
}

ExitStatus run(std::span<const Way> ways) {
    if (const mlc_status_t status = mlc_init(); status != MLC_OK) {
        std::fprintf(stderr, "memlocus check: mlc_init: %s\n", mlc_status_string(status));
        return kDifference;
    }
    ExitStatus status = kNoGpu;
    try {
        Gpu gpu(open_driver());
        gpu.enter();
        status = try_ways(gpu, ways);
    } catch (const Failure& failure) {
        std::fprintf(stderr, "memlocus check: no usable GPU: %s\n", failure.what());
    }
    mlc_finalize();
    return status;
}

}  // namespace

int check(Arguments arguments) {
    bool only_lists = false;
    const Arguments names = parse(arguments, {flag("list", only_lists)});
    const std::span<const Way> all = driver_ways();
    if (only_lists) {
        for (const Way& way : all) std::puts(std::string(way.name).c_str());
        return kAllAgree;
    }
    std::vector<Way> chosen;
    for (const std::string name : names) {
        const auto way = std::ranges::find(all, name, &Way::name);
        if (way == all.end()) return usage_error("no way is called '" + name + "'");
        chosen.push_back(*way);
    }
    if (chosen.empty()) {
        std::ranges::remove_copy_if(all, std::back_inserter(chosen), &Way::only_by_name);
    }
    return run(chosen);
}

}  // namespace mlc::tools
