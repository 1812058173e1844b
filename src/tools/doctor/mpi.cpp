// Which MPI a library is, and whether its build and its settings let it use CUDA and IPC.
#include <array>

#include "stack/name_list.hpp"
#include "tools/doctor/diagnosis.hpp"
#include "tools/elf_file.hpp"

namespace mlc::tools {
namespace {

using namespace std::string_view_literals;
using stack::Transport;

// Each of Open MPI's components starts with the version of the MCA, 2.1.0, then its project's name
// in 16 bytes, then the project's version.
std::array<int, 3> open_mpi_version(const ElfFile& opal) {
    constexpr auto kStart = "\2\0\0\0\1\0\0\0\0\0\0\0opal\0\0\0\0\0\0\0\0\0\0\0\0"sv;
    const std::size_t place = opal.bytes().find(kStart);
    if (place == std::string_view::npos) return {};
    return opal.at<std::array<int, 3>>(place + kStart.size());
}

bool holds(stack::Software software, const ElfFile& library) {
    return stack::holds(software, [&](const char* name) { return library.defines(name); });
}

bool selects(const std::optional<Setting>& list, std::string_view component) {
    return !list || stack::NameList(list->value).allows_component(component);
}

// The same list, with that component selected.
std::string selecting(const Setting& setting, const std::string& component) {
    const stack::NameList list(setting.value);
    if (!list.denies()) return setting.value + "," + component;
    std::string others;
    list.for_each([&](std::string_view name) {
        if (name != component) others.append(others.empty() ? "^" : ",").append(name);
    });
    return others;
}

std::string cure_by_setting(const Setting& setting, const std::string& value) {
    if (setting.source.find("-override.conf:") != std::string::npos) {
        return "Change that line to " + setting.name + " = " + value + "; nothing overrides it.";
    }
    const char* prefix = setting.is_in_environment() ? "" : "OMPI_MCA_";
    return export_command(prefix + setting.name, value);
}

class OpenMpi {
  public:
    OpenMpi(Diagnosis& diagnosis, const Dependencies& loaded, const std::string& opal)
        : diagnosis_(diagnosis),
          loaded_(loaded),
          mpi_(diagnosis.mpi.library),
          opal_(opal),
          version_(open_mpi_version(opal_)),
          settings_(open_mpi_settings(prefix_of(opal))) {}

    void examine() {
        Software& mpi = diagnosis_.mpi;
        mpi.name = "Open MPI";
        for (const int number : version_) {
            if (version_[0] > 0)
                mpi.version += (mpi.version.empty() ? "" : ".") + std::to_string(number);
        }
        const bool has_accelerator = holds(stack::Software::kOpenMpi5, opal_);
        diagnosis_.family =
            has_accelerator ? stack::Software::kOpenMpi5 : stack::Software::kOpenMpi4;

        const bool is_built = check_build();
        const bool is_on = is_built && check_switches(has_accelerator);
        diagnosis_.has_adapter = is_on && (has_accelerator || mpi.version.starts_with("4.1."));

        // Left to choose, Open MPI takes UCX or ob1 by the compute node's network cards.
        const std::optional<Setting> pml = settings_.find({"pml"});
        const std::string ucx = ucx_library();
        const bool may_ucx = !ucx.empty() && selects(pml, "ucx");
        const bool may_ob1 = selects(pml, "ob1");
        examine_ucx(diagnosis_, ucx, may_ucx ? UcxRole::kEverything : UcxRole::kUnused);
        const bool ob1_has_ipc = is_built && may_ob1 && check_smcuda();
        diagnosis_.may_use_smcuda = is_on && ob1_has_ipc;

        const auto combine = [&](Answer under_ucx, bool under_ob1) -> Answer {
            if (!is_on) return false;
            if (may_ucx && may_ob1) return under_ucx == under_ob1 ? under_ucx : std::nullopt;
            if (may_ucx) return under_ucx;
            return may_ob1 ? Answer(under_ob1) : std::nullopt;
        };
        mpi.cuda = combine(diagnosis_.ucx.cuda, true);
        mpi.ipc = combine(diagnosis_.ucx.ipc, ob1_has_ipc);
        list_candidates(is_on, may_ucx, may_ob1);
        if (may_ucx && may_ob1) {
            diagnosis_.transport = "pml ucx or pml ob1, by the node's network cards";
        } else if (may_ucx || may_ob1) {
            diagnosis_.transport = may_ucx ? "pml ucx" : "pml ob1";
        } else if (pml) {
            blame(*pml, "other-pml",
                  "Neither pml ob1 nor a UCX is left, and only those two use CUDA IPC.", "ob1");
        }
    }

  private:
    void list_candidates(bool knows_cuda, bool may_ucx, bool may_ob1) {
        std::vector<Candidate>& list = diagnosis_.candidates;
        if (may_ucx) {
            const Software& ucx = diagnosis_.ucx;
            const Transport with_cuda = knows_cuda ? Transport::kUcx : Transport::kUcxAlone;
            list.push_back(
                {"pml ucx", {ucx.cuda == true ? with_cuda : Transport::kNone, ucx.ipc == true}});
        }
        if (may_ob1) {
            const bool has_smcuda = has("btl_smcuda") && selects(settings_.find({"btl"}), "smcuda");
            list.push_back(
                {"pml ob1", {knows_cuda ? Transport::kOb1 : Transport::kNone, has_smcuda}});
        }
        if (list.empty() && !knows_cuda) list.push_back({"Open MPI", {Transport::kNone}});
    }

    // The component's own file, or "".
    std::string file_of(const std::string& component) const {
        const std::string home = directory_of(diagnosis_.mpi.library) + "/openmpi";
        std::vector<std::string> directories = {home, home + "/lib/openmpi3"};
        if (const auto path = settings_.find({"mca_base_component_path", "mca_component_path"})) {
            directories = split(path->value, ':');
        }
        for (std::string& path : directories) {
            if (exists(path.append("/mca_").append(component).append(".so"))) return path;
        }
        return {};
    }

    bool has(const std::string& component) const {
        const std::string symbol = "mca_" + component + "_component";
        return !file_of(component).empty() || mpi_.defines(symbol) || opal_.defines(symbol);
    }

    std::string ucx_library() const {
        if (!has("pml_ucx")) return {};
        const std::string linked = loaded_.find("libucs.so");
        return linked.empty() ? dependencies_of(file_of("pml_ucx")).find("libucs.so") : linked;
    }

    void blame(const Setting& setting, const char* code, const std::string& summary,
               const std::string& better, bool is_problem = true) {
        diagnosis_.findings.push_back(
            {is_problem, code, summary, cure_by_setting(setting, better), setting});
    }

    bool check_selected(const char* framework, const char* component, const char* code,
                        const char* summary) {
        const std::optional<Setting> list = settings_.find({framework});
        if (!list || selects(list, component)) return true;
        blame(*list, code, summary, selecting(*list, component));
        return false;
    }

    std::optional<Setting> cuda_support() const {
        return settings_.find({"opal_cuda_support", "mpi_cuda_support"});
    }

    bool check_build() {
        if (opal_.starts_as_true("opal_built_with_cuda_support")) return true;
        diagnosis_.findings.push_back(
            {true, "mpi-without-cuda", "This Open MPI was built without CUDA.",
             "Use an Open MPI that was configured --with-cuda, such as conda-forge's."});
        if (const auto support = cuda_support(); support && !support->is_off()) {
            blame(*support, "mpi-aborts", "MPI_Init aborts when asked for CUDA that it lacks.",
                  "0");
        }
        return false;
    }

    bool check_switches(bool has_accelerator) {
        bool is_on = true;
        if (const auto support = cuda_support(); support && support->is_off()) {
            is_on = false;
            blame(*support, "mpi-cuda-off", "Open MPI's CUDA support is switched off.", "1");
        }
        if (has("coll_cuda")) {
            check_selected("coll", "cuda", "mpi-reductions-off",
                           "Without coll cuda, a reduction of GPU buffers may crash.");
        }
        if (!has_accelerator) return is_on;
        if (!has("accelerator_cuda")) {
            diagnosis_.findings.push_back(
                {true, "mpi-without-cuda", "Open MPI's mca_accelerator_cuda.so is not installed.",
                 "Install it, or add its directory to OMPI_MCA_mca_base_component_path."});
            return false;
        }
        const std::string file = file_of("accelerator_cuda");
        is_on = check_libraries(diagnosis_, file, dependencies_of(file)) && is_on;
        return check_selected("accelerator", "cuda", "mpi-cuda-off",
                              "Open MPI may not use its CUDA accelerator.") &&
               is_on;
    }

    bool check_smcuda() {
        if (!has("btl_smcuda")) {
            diagnosis_.findings.push_back(
                {true, "mpi-ipc-off", "This Open MPI has no btl smcuda, so pml ob1 has no IPC.",
                 "Use pml ucx with a UCX that has CUDA: export OMPI_MCA_pml=ucx"});
            return false;
        }
        bool has_ipc = check_selected(
            "btl", "smcuda", "mpi-ipc-off",
            "Without btl smcuda, pml ob1 has no IPC: GPU messages go through the host, at best.");
        if (const auto ipc = settings_.find({"btl_smcuda_use_cuda_ipc"}); ipc && ipc->is_off()) {
            has_ipc = false;
            blame(*ipc, "mpi-ipc-off", "Under pml ob1, GPU messages are staged through the host.",
                  "1");
        }
        const std::optional<Setting> same = settings_.find({"btl_smcuda_use_cuda_ipc_same_gpu"});
        if (same && same->is_off()) {
            blame(*same, "mpi-ipc-off",
                  "Under pml ob1, ranks that share a GPU stage their messages.", "1",
                  /*is_problem=*/false);
        }
        return has_ipc;
    }

    Diagnosis& diagnosis_;
    const Dependencies& loaded_;
    ElfFile mpi_;
    ElfFile opal_;
    std::array<int, 3> version_;
    Settings settings_;
};

// A control variable has several names, of which the first here wins.
std::optional<Setting> control_variable(const Software& mpi, const std::string& name) {
    for (const std::string prefix : {"MPIR_CVAR_", "MVP_", "MPIR_PARAM_", "MPICH_"}) {
        if (prefix == "MVP_" && mpi.name != "MVAPICH") continue;
        const std::string value = variable_or((prefix + name).c_str(), "");
        if (!value.empty()) return Setting{prefix + name, value, "environment"};
    }
    return std::nullopt;
}

void examine_mpich(Diagnosis& diagnosis, const ElfFile& library, const Dependencies& loaded) {
    Software& mpi = diagnosis.mpi;
    const bool is_mvapich = library.bytes().find("MVAPICH Version") != std::string_view::npos;
    mpi.name = is_mvapich ? "MVAPICH" : "MPICH";
    mpi.version = defined_in(prefix_of(mpi.library) + "/include/mpi.h", "MPICH_VERSION");
    diagnosis.family = stack::Software::kMpich;

    const std::optional<Setting> enable = control_variable(mpi, "ENABLE_GPU");
    mpi.cuda = false;
    if (!library.imports("cudaGetDeviceCount") && !library.imports("cuMemGetAddressRange_v2")) {
        diagnosis.findings.push_back(
            {true, "mpi-without-cuda", "This " + mpi.name + " was built without CUDA.",
             "Use one that was configured --with-cuda, such as conda-forge's mvapich for CUDA."});
    } else if (enable && enable->is_off()) {
        diagnosis.findings.push_back({true, "mpi-cuda-off", "GPU support is switched off.",
                                      "export " + enable->name + "=1", enable});
    } else {
        mpi.cuda = true;
        diagnosis.has_adapter = library.imports("cudaGetDeviceCount");
    }
    // Routing believes only an MPICH that can be asked whether it has CUDA.
    const bool tells =
        library.defines("PMPIX_Query_cuda_support") || library.defines("MPI_Abi_get_version");
    if (diagnosis.has_adapter || (mpi.cuda == false && tells)) {
        diagnosis.candidates.push_back(
            {mpi.name, {diagnosis.has_adapter ? Transport::kMpich : Transport::kNone}});
    }

    std::optional<Setting> remote = control_variable(mpi, "NOLOCAL");
    if (!remote) remote = control_variable(mpi, "NO_LOCAL");
    const bool is_local = !remote || remote->is_off();
    const std::optional<Setting> network = control_variable(mpi, "CH4_NETMOD");
    UcxRole role = is_local ? UcxRole::kBetweenNodes : UcxRole::kEverything;
    if (network && network->value != "ucx") role = UcxRole::kUnused;
    examine_ucx(diagnosis, loaded.find("libucs.so"), role);

    diagnosis.transport = is_local ? "its own shared memory and IPC within a node"
                                   : "its network module, within a node too";
    mpi.ipc = mpi.cuda;
    if (is_local || mpi.cuda == false) return;
    mpi.ipc = network && network->value == "ucx" ? diagnosis.ucx.ipc : std::nullopt;
    diagnosis.findings.push_back({false, "mpi-ipc-off",
                                  "The MPI's own IPC is off: every rank is treated as remote.",
                                  "unset " + remote->name, remote});
}

}  // namespace

void examine_mpi(Diagnosis& diagnosis, const Dependencies& loaded) {
    const std::string opal = loaded.find("libopen-pal");
    if (!opal.empty()) return OpenMpi(diagnosis, loaded, opal).examine();

    // Cray's and Intel's are built on MPICH too, but load their GPU support in their own ways.
    const ElfFile library(diagnosis.mpi.library);
    const std::string file = name_of(diagnosis.mpi.library);
    const bool is_crays = file.starts_with("libmpi_") && !file.starts_with("libmpi_abi.");
    if (holds(stack::Software::kMpich, library) && !is_crays &&
        library.bytes().find("I_MPI_ROOT") == std::string_view::npos) {
        return examine_mpich(diagnosis, library, loaded);
    }
    diagnosis.mpi.name = "unknown";
    diagnosis.findings.push_back({false, "unknown-mpi",
                                  "This MPI is not one whose CUDA support can be judged here.",
                                  "See its manual; `memlocus run --report` shows what a job did."});
    examine_ucx(diagnosis, loaded.find("libucs.so"), UcxRole::kEverything);
}

}  // namespace mlc::tools
