#include "tools/merger.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>

#include "tools/doctor/libraries.hpp"

namespace mlc::tools {

Merger find_merger() {
    std::error_code ignored;
    auto directory = std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path();
    if (directory.filename() == ".libs") directory = directory.parent_path();  // a build tree
    const std::string path = directory / "memlocus-report";
    if (access(path.c_str(), X_OK) != 0) {
        return {path, std::string(std::strerror(errno)) +
                          ". It is built only where configure finds libdw-dev and libsimdjson-dev"};
    }
    const Dependencies needs = dependencies_of(path);
    if (needs.missing.empty()) return {path, ""};
    return {path, "this machine lacks " + needs.missing.front() +
                      ". Install elfutils' libdw and simdjson, or merge the reports elsewhere"};
}

}  // namespace mlc::tools
