// `memlocus doctor`: finds the MPI that a program would get, and says what memlocus will do for it.
// Nothing of the program, the MPI or UCX is run, and the driver is not initialised.
#include <sys/utsname.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "memlocus.h"
#include "stack/mps.hpp"
#include "tools/command.hpp"
#include "tools/doctor/diagnosis.hpp"
#include "tools/elf_file.hpp"

namespace mlc::tools {
namespace {

constexpr int kNotFound = 127;  // as `run` has it

std::string mpi_among(const Dependencies& loaded) {
    for (const std::string& path : loaded.found) {
        // Tools and language bindings define MPI_Init too, but not its profiling name.
        if (name_of(path).starts_with("libmpi") && ElfFile(path).defines("PMPI_Init")) return path;
    }
    return {};
}

std::string mpi_in(const std::vector<std::string>& directories, const std::string& launcher) {
    std::vector<std::string> names = {"/libmpi.so.40", "/libmpi.so.12", "/libmpi.so.0",
                                      "/libmpi.so"};
    // Debian keeps MPICH and Open MPI in one directory.
    if (launcher.ends_with(".hydra")) names.insert(names.begin(), "/libmpich.so.12");
    for (const std::string& directory : directories) {
        for (const std::string& name : names) {
            if (exists(directory + name)) return real_path(directory + name);
        }
    }
    return {};
}

std::string mpi_of_launcher(const std::string& launcher) {
    if (launcher.empty()) return {};
    utsname machine{};
    uname(&machine);
    const std::string lib = prefix_of(launcher) + "/lib";
    return mpi_in({lib, lib + "64", lib + "/" + machine.machine + "-linux-gnu"}, launcher);
}

void examine_stack(Diagnosis& diagnosis) {
    for (const char* name : {"mpirun", "mpiexec"}) {
        if (diagnosis.launcher.empty()) diagnosis.launcher = real_path(find_program(name));
    }
    const std::string launchers = mpi_of_launcher(diagnosis.launcher);
    std::string& library = diagnosis.mpi.library;

    Dependencies loaded = dependencies_of(diagnosis.program);
    const bool is_complete = check_libraries(diagnosis, diagnosis.program, loaded);
    library = real_path(mpi_among(loaded));
    const std::string own_ucx = loaded.find("libucs.so");
    if (!loaded.is_listed && !ElfFile(diagnosis.program).needed_libraries().empty()) {
        diagnosis.findings.push_back({true, "cannot-load",
                                      "This machine's loader refuses the program.",
                                      "Run this on the kind of machine that it was built for."});
        return;
    }
    if (!library.empty()) {
        diagnosis.found_by = "the loader's search for the program";
    } else if (!is_complete) {
        return;  // what is missing may be its MPI, or lead to it
    } else {
        library = mpi_in(split(variable_or("LD_LIBRARY_PATH", ""), ':'), diagnosis.launcher);
        diagnosis.found_by = library.empty() ? "the launcher on PATH" : "LD_LIBRARY_PATH";
        if (library.empty()) library = launchers;
        if (!diagnosis.program.empty()) {
            diagnosis.findings.push_back(
                {false, "mpi-not-linked",
                 "The program links no shared MPI. The answers hold if it opens this environment's "
                 "later, as Python does.",
                 "For a script, name the program that it starts; for Python, mpi4py's MPI.*.so."});
        }
        if (library.empty()) {
            diagnosis.found_by.clear();
            diagnosis.findings.push_back(
                {true, "no-mpi",
                 "There is no MPI on LD_LIBRARY_PATH, or beside a launcher on PATH.",
                 "Load the MPI's module or environment, or name a program that links it."});
            return examine_ucx(diagnosis, own_ucx, UcxRole::kEverything);
        }
        loaded = dependencies_of(library);
        check_libraries(diagnosis, library, loaded);
    }

    examine_mpi(diagnosis, loaded);
    if (launchers.empty() || launchers == library) return;
    diagnosis.findings.push_back(
        {false, "other-launcher",
         "The launcher on PATH belongs to another MPI, " + launchers +
             ". Under it the job may fail, or each rank may run alone.",
         "Start the job with the launcher in " + prefix_of(library) + "/bin, or the scheduler's."});
}

// A rank also reads the ucx.conf of its own UCX, which this process has not loaded. So what that
// file decides is put in the environment, before the library reads its settings.
std::vector<Setting> adopt_ucx_file(const Software& ucx) {
    std::vector<Setting> adopted;
    if (ucx.name.empty()) return adopted;
    const std::string prefix = prefix_of(ucx.library);
    const Settings settings = ucx_settings(prefix);
    for (const Setting& setting : settings.all()) {
        if (!setting.source.starts_with(prefix + "/etc/ucx/ucx.conf:")) continue;
        const std::optional<Setting> winner = settings.find({setting.name});
        if (!winner || winner->source != setting.source) continue;
        if (!setting.name.starts_with("MEMLOCUS_") && !setting.name.starts_with("UCX_")) continue;
        setenv(setting.name.c_str(), setting.value.c_str(), 1);
        adopted.push_back(setting);
    }
    return adopted;
}

void read_own_settings(Diagnosis& diagnosis) {
    const std::vector<Setting> adopted = adopt_ucx_file(diagnosis.ucx);
    mlc_setting_t item{};
    item.struct_size = sizeof item;
    for (std::size_t index = 0; mlc_setting_get(index, &item) == MLC_OK; ++index) {
        Setting setting{item.name, item.value, item.source};
        if (setting.value == item.default_value || setting.name == "UCX_TLS") continue;
        for (const Setting& other : adopted) {
            if (other.name == setting.name) setting.source = other.source;
        }
        diagnosis.settings.push_back(setting);
    }
}

std::optional<Setting> changed(const Diagnosis& diagnosis, std::string_view name) {
    for (const Setting& setting : diagnosis.settings) {
        if (setting.name == name) return setting;
    }
    return std::nullopt;
}

// Without a driver nothing is hooked here, so the mode is the one that the settings ask for.
void examine_hooks(Diagnosis& diagnosis) {
    std::optional<Setting> cause = changed(diagnosis, "UCX_MEM_EVENTS");
    diagnosis.mode = cause ? "none" : "bistro";
    if (!cause && (cause = changed(diagnosis, "UCX_MEM_CUDA_HOOK_MODE"))) {
        diagnosis.mode = cause->value;
    }
    mlc_state_t state{};
    state.struct_size = sizeof state;
    std::string reason;
    if (mlc_init() == MLC_OK) {
        if (mlc_state_get(&state) == MLC_OK && state.driver_path != nullptr) {
            diagnosis.driver = state.driver_path;
            diagnosis.mode = state.mode;
            reason = *state.reason != '\0' ? std::string(" (") + state.reason + ")" : "";
        }
        mlc_finalize();
    }
    if (diagnosis.mode.find("bistro") == std::string::npos) {
        diagnosis.findings.push_back(
            {false, "hooks-off",
             "The hook mode is " + diagnosis.mode + reason +
                 ", so each GPU buffer is looked up in the driver.",
             cause
                 ? "export " + cause->name + (cause->name == "UCX_MEM_EVENTS" ? "=yes" : "=bistro")
                 : "`memlocus info` shows each hook, and why it failed.",
             cause});
    }
    if (const std::optional<Setting> cache = changed(diagnosis, "UCX_MEMTYPE_CACHE");
        cache && cache->is_off()) {
        diagnosis.findings.push_back({false, "cache-off", "Every lookup asks the driver.",
                                      "export UCX_MEMTYPE_CACHE=try", cache});
    }
}

// The driver is not initialised, so nothing says how many ranks a GPU will get.
void examine_sharing(Diagnosis& diagnosis) {
    if (diagnosis.driver.empty() || diagnosis.mpi.name.empty() || stack::has_mps_daemon()) return;
    diagnosis.findings.push_back(
        {false, "shared-gpu",
         "No MPS daemon is running, so ranks that share a GPU will take turns on it, which can be "
         "ten times slower.",
         "With more ranks than GPUs on a node, use `memlocus run --mps`."});
}

// The first obstacle that applies switches the service off.
struct Obstacle {
    bool applies;
    std::string why;
};

void list_services(Diagnosis& diagnosis) {
    const auto add = [&](stack::Software software, const char* effect, std::vector<Obstacle> list) {
        const stack::Traits traits = traits_of(software);
        list.push_back({changed(diagnosis, traits.setting).has_value(),
                        std::string(traits.setting) + " is no"});
        const auto obstacle = std::ranges::find(list, true, &Obstacle::applies);
        const bool is_clear = obstacle == list.end();
        diagnosis.services.push_back({traits.adapter, is_clear, is_clear ? effect : obstacle->why});
    };
    using enum stack::Software;
    const Obstacle no_adapter{!diagnosis.has_adapter,
                              "the MPI's CUDA support is off or out of reach"};
    if (diagnosis.family == kOpenMpi5) {
        add(kOpenMpi5,
            diagnosis.may_use_smcuda && diagnosis.mpi.version.starts_with("5.0.")
                ? "answers Open MPI's pointer checks, and keeps IPC under ob1 whatever starts first"
                : "answers Open MPI's pointer checks",
            {no_adapter});
    } else if (diagnosis.family == kOpenMpi4) {
        add(kOpenMpi4, "answers Open MPI's pointer checks, and stages what IPC refuses",
            {no_adapter});
    } else if (diagnosis.family == kMpich) {
        add(kMpich, "answers pointer checks, drops stale IPC handles, and stages what IPC refuses",
            {no_adapter});
    }
    add(kUcx, "tells UCX of each allocation and free, and answers its lookups",
        {{!diagnosis.may_use_ucx, "UCX carries no messages"},
         {diagnosis.ucx.cuda == false, "UCX does not use CUDA"}});
}

}  // namespace

bool check_libraries(Diagnosis& diagnosis, const std::string& user, const Dependencies& needs,
                     bool is_problem) {
    std::string names;
    for (const std::string& name : needs.missing) {
        const bool is_drivers = name == "libcuda.so.1" || name == "libnvidia-ml.so.1";
        if (!is_drivers || diagnosis.has_gpu) names += (names.empty() ? "" : ", ") + name;
    }
    if (names.empty()) return true;
    diagnosis.findings.push_back(
        {is_problem, "missing-library", user + " cannot be loaded without " + names + ".",
         "Load the module that provides it, or add its directory to LD_LIBRARY_PATH."});
    return false;
}

int doctor(Arguments arguments) {
    bool json = false;
    const Arguments operands = parse(arguments, {flag("json", json)});
    if (operands.size() > 1) return usage_error("doctor takes one program, without its arguments");

    Diagnosis diagnosis;
    if (!operands.empty()) {
        const std::string program = operands.front();
        // A library, such as a Python module, need not be executable.
        const bool is_path = program.find('/') != std::string::npos;
        const bool is_elf = is_path && !ElfFile(program).needed_libraries().empty();
        diagnosis.program = is_elf ? program : find_program(program);
        if (diagnosis.program.empty()) {
            return fail(kNotFound, "cannot find a program '" + program + "' that can be run");
        }
    }
    diagnosis.has_gpu = exists("/dev/nvidiactl") || exists("/dev/dxg");
    examine_stack(diagnosis);
    read_own_settings(diagnosis);
    examine_hooks(diagnosis);
    examine_routing(diagnosis, changed(diagnosis, "MEMLOCUS_ZERO_COPY").has_value());
    examine_sharing(diagnosis);
    list_services(diagnosis);

    std::fputs((json ? as_json(diagnosis) : as_text(diagnosis)).c_str(), stdout);
    for (const Finding& finding : diagnosis.findings) {
        if (finding.is_problem) return 1;
    }
    return 0;
}

}  // namespace mlc::tools
