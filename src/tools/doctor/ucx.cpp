// Whether a UCX has its CUDA transports, and whether its settings let it use them.
#include <fnmatch.h>

#include "stack/name_list.hpp"
#include "tools/doctor/diagnosis.hpp"

namespace mlc::tools {
namespace {

bool allows_transport(const std::optional<Setting>& list, const char* name) {
    return !list || stack::NameList(list->value).allows_cuda_transport(name);
}

bool allows_cuda_module(const std::optional<Setting>& list) {
    return !list || stack::NameList(list->value).allows([](std::string_view pattern) {
        return pattern == "all" || fnmatch(std::string(pattern).c_str(), "cuda", 0) == 0;
    });
}

// The same list, with both CUDA transports allowed.
std::string with_cuda(const Setting& setting) {
    const stack::NameList list(setting.value);
    std::string kept;
    list.for_each([&](std::string_view name) {
        if (!name.starts_with("cuda") && !name.starts_with("\\cuda")) kept.append(name).append(",");
    });
    if (!list.denies()) return kept + "cuda_copy,cuda_ipc";
    return kept.empty() ? "all" : "^" + kept.substr(0, kept.size() - 1);
}

void note_conditional(Diagnosis& diagnosis, const Settings& settings) {
    for (const Setting& setting : settings.conditional()) {
        if (setting.name != "UCX_TLS" && setting.name != "UCX_MODULES") continue;
        diagnosis.findings.push_back(
            {false, "ucx-conditional",
             "This is set for some machines only, and is left out of the answers above.",
             "To see what it does there, export it and run this again.", setting});
    }
}

}  // namespace

void examine_ucx(Diagnosis& diagnosis, const std::string& library, UcxRole role) {
    if (library.empty()) return;
    const std::string prefix = prefix_of(library);
    Software& ucx = diagnosis.ucx;
    ucx = {"UCX", defined_in(prefix + "/include/uct/api/version.h", "UCT_VERNO_STRING"),
           real_path(library), false, false};
    diagnosis.may_use_ucx = role != UcxRole::kUnused;

    const auto report = [&](bool matters, Finding finding) {
        finding.is_problem = matters;
        if (!matters) finding.summary += " This MPI does not rely on that, as it is set now.";
        diagnosis.findings.push_back(std::move(finding));
    };
    const Settings settings = ucx_settings(prefix);
    note_conditional(diagnosis, settings);

    const std::optional<Setting> moved = settings.find({"UCX_MODULE_DIR"});
    std::string module = directory_of(ucx.library) + "/ucx/libuct_cuda.so.0";
    if (moved && !exists(module)) module = moved->value + "/libuct_cuda.so.0";
    if (!exists(module)) {
        if (role == UcxRole::kUnused) return;
        return report(true, {true, "ucx-without-cuda", "This UCX has no CUDA module.",
                             "Use a UCX that was configured --with-cuda, such as conda-forge's."});
    }
    bool is_usable =
        check_libraries(diagnosis, module, dependencies_of(module), diagnosis.may_use_ucx);

    const std::optional<Setting> modules = settings.find({"UCX_MODULES"});
    if (!allows_cuda_module(modules)) {
        is_usable = false;
        report(diagnosis.may_use_ucx, {true, "ucx-cuda-off", "UCX may not load its CUDA module.",
                                       "export UCX_MODULES=all", modules});
    }

    // Open MPI gives UCX the prefix MPI, under which a setting outranks the plain one.
    std::optional<Setting> list = settings.find({"UCX_TLS"});
    if (const auto own = settings.find({"MPI_UCX_TLS"}); own && diagnosis.mpi.name == "Open MPI") {
        list = own;
    }
    const bool has_copy = allows_transport(list, "cuda_copy");
    const bool has_ipc = allows_transport(list, "cuda_ipc");
    ucx.cuda = is_usable && has_copy;
    ucx.ipc = is_usable && has_copy && has_ipc;
    if (!list || (has_copy && has_ipc)) return;
    const std::string cure = export_command(list->name, with_cuda(*list));
    if (has_copy) {
        report(
            role == UcxRole::kEverything,
            {true, "ucx-ipc-off",
             "UCX may not use cuda_ipc, so it stages GPU messages within a node through the host.",
             cure, list});
    } else {
        report(diagnosis.may_use_ucx,
               {true, "ucx-cuda-off", "UCX may not use cuda_copy.", cure, list});
    }
}

}  // namespace mlc::tools
