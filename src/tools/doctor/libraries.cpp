#include "tools/doctor/libraries.hpp"

#include <fcntl.h>
#include <link.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstdlib>
#include <fstream>

#include "tools/doctor/settings.hpp"
#include "tools/elf_file.hpp"

namespace mlc::tools {
namespace {

// This command's loader. The one that a program names could be any executable.
std::string own_loader() {
    std::string loader;
    const auto visit = [](dl_phdr_info* program, std::size_t /*size*/, void* result) {
        for (unsigned index = 0; index < program->dlpi_phnum; ++index) {
            if (program->dlpi_phdr[index].p_type != PT_INTERP) continue;
            const auto address = program->dlpi_addr + program->dlpi_phdr[index].p_vaddr;
            // NOLINTNEXTLINE(performance-no-int-to-ptr)
            *static_cast<std::string*>(result) = reinterpret_cast<const char*>(address);
        }
        return 1;
    };
    dl_iterate_phdr(visit, &loader);
    return loader;
}

// The loader maps the libraries, lists them and exits, with no constructor run. Its other variables
// are withheld: LD_WARN would make it relocate, which runs code, and some change the list's form.
std::string ask_loader(std::string path) {
    std::string loader = own_loader();
    std::string trace = "LD_TRACE_LOADED_OBJECTS=1";
    std::vector<char*> environment = {trace.data()};
    for (char** entry = environ; *entry != nullptr; ++entry) {
        const std::string_view text = *entry;
        if (text.starts_with("LD_LIBRARY_PATH=") || text.starts_with("LD_PRELOAD=") ||
            text.starts_with("GLIBC_TUNABLES=")) {
            environment.push_back(*entry);
        }
    }
    environment.push_back(nullptr);
    char* const arguments[] = {loader.data(), path.data(), nullptr};

    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) return {};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    pid_t child = 0;
    const int error =
        posix_spawn(&child, loader.c_str(), &actions, nullptr, arguments, environment.data());
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);

    std::string list;
    char block[4096];
    for (ssize_t count = 0; (count = TEMP_FAILURE_RETRY(read(ends[0], block, sizeof block))) > 0;) {
        list.append(block, count);
    }
    close(ends[0]);
    if (error == 0) TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
    return list;
}

}  // namespace

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

std::string real_path(const std::string& path) {
    char resolved[PATH_MAX];
    return realpath(path.c_str(), resolved) != nullptr ? resolved : path;
}

std::string directory_of(const std::string& path) { return path.substr(0, path.rfind('/')); }
std::string name_of(const std::string& path) { return path.substr(path.rfind('/') + 1); }

std::string prefix_of(const std::string& path) {
    const std::string directory = directory_of(real_path(path));
    return directory_of(directory.ends_with("-linux-gnu") ? directory_of(directory) : directory);
}

std::string defined_in(const std::string& header, const std::string& macro) {
    std::ifstream file(header);
    for (std::string line; std::getline(file, line);) {
        if (!line.starts_with("#define " + macro + " ")) continue;
        const std::vector<std::string> parts = split(line, '"');
        if (parts.size() > 1) return parts[1];
    }
    return {};
}

std::string Dependencies::find(std::string_view start) const {
    for (const std::string& path : found) {
        if (name_of(path).starts_with(start)) return path;
    }
    return {};
}

Dependencies dependencies_of(const std::string& path) {
    Dependencies result;
    // The loader would run a static program.
    if (ElfFile(path).needed_libraries().empty()) return result;
    // Each line is "\tNAME => PATH (0x...)", "\tNAME => not found" or "\tPATH (0x...)".
    for (const std::string& line : split(ask_loader(real_path(path)), '\t')) {
        result.is_listed = true;
        const std::size_t arrow = line.find(" => ");
        const std::size_t address = line.rfind(" (0x");
        const std::size_t start = arrow == std::string::npos ? 0 : arrow + 4;
        if (line.ends_with(" => not found\n")) {
            const std::string name = line.substr(0, arrow);
            if (!contains(result.missing, name)) result.missing.push_back(name);
        } else if (address != std::string::npos && address > start) {
            result.found.push_back(line.substr(start, address - start));
        }
    }
    return result;
}

}  // namespace mlc::tools
