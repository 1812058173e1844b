#include "tools/doctor/settings.hpp"

#include <strings.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "tools/doctor/libraries.hpp"
#include "tools/ucx_conf.hpp"

namespace mlc::tools {
namespace {

bool is_small_file(const std::string& path) {
    constexpr off_t kMaxSize = 1 << 20;
    struct stat status {};
    return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
           status.st_size <= kMaxSize;
}

std::string trimmed(const std::string& text) {
    const std::size_t first = text.find_first_not_of(" \t\r");
    if (first == std::string::npos) return {};
    return text.substr(first, text.find_last_not_of(" \t\r") - first + 1);
}

// Distributions keep Open MPI's files under /etc.
std::string open_mpi_directory(const std::string& prefix) {
    utsname machine{};
    uname(&machine);
    std::string usual = prefix + "/etc";
    if (prefix == "/usr") usual = "/etc/openmpi";
    if (prefix == "/usr/lib64/openmpi") usual = std::string("/etc/openmpi-") + machine.machine;
    const std::string moved = variable_or("OPAL_PREFIX", prefix);
    return variable_or("OPAL_SYSCONFDIR", moved == prefix ? usual : moved + "/etc");
}

}  // namespace

std::string variable_or(const char* name, const std::string& otherwise) {
    const char* value = std::getenv(name);
    return value != nullptr && *value != '\0' ? value : otherwise;
}

std::vector<std::string> split(std::string_view text, char separator) {
    std::vector<std::string> parts;
    while (!text.empty()) {
        const std::size_t length = std::min(text.find(separator), text.size());
        if (length > 0) parts.emplace_back(text.substr(0, length));
        text.remove_prefix(std::min(length + 1, text.size()));
    }
    return parts;
}

bool contains(const std::vector<std::string>& items, std::string_view item) {
    return std::find(items.begin(), items.end(), item) != items.end();
}

std::string export_command(const std::string& name, const std::string& value) {
    std::string quoted;
    for (const char letter : value) quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
    const bool is_plain =
        value.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_,^:") == std::string::npos;
    return "export " + name + "=" + (is_plain ? value : "'" + quoted + "'");
}

bool Setting::is_off() const {
    for (const char* word : {"false", "f", "no", "n", "off", "disabled"}) {
        if (strcasecmp(value.c_str(), word) == 0) return true;
    }
    char* end = nullptr;
    return std::strtol(value.c_str(), &end, 0) == 0 && *end == '\0' && !value.empty();
}

void Settings::add_environment(const std::string& prefix) {
    prefix_ = prefix;
    for (char** entry = environ; *entry != nullptr; ++entry) {
        const std::string text = *entry;
        const std::size_t equals = text.find('=');
        if (!text.starts_with(prefix) || equals == std::string::npos) continue;
        all_.push_back({text.substr(0, equals), text.substr(equals + 1), "environment"});
    }
}

void Settings::add_open_mpi_file(const std::string& path) {
    if (!is_small_file(path)) return;
    std::ifstream file(path);
    int number = 0;
    for (std::string line; std::getline(file, line);) {
        ++number;
        line = trimmed(line);
        const std::size_t equals = line.find('=');
        if (line.starts_with('#') || equals == std::string::npos) continue;
        all_.push_back({trimmed(line.substr(0, equals)), trimmed(line.substr(equals + 1)),
                        path + ":" + std::to_string(number)});
    }
}

void Settings::add_ucx_file(const std::string& path) {
    if (!is_small_file(path)) return;
    for (const UcxAssignment& line : read_as_ucx(path)) {
        (line.is_skipped ? conditional_ : all_).push_back({line.name, line.value, line.source});
    }
}

std::optional<Setting> Settings::find(std::initializer_list<std::string_view> names) const {
    std::optional<Setting> last;
    for (const Setting& setting : all_) {
        std::string_view name = setting.name;
        if (setting.is_in_environment()) name.remove_prefix(prefix_.size());
        if (std::find(names.begin(), names.end(), name) != names.end()) last = setting;
    }
    return last;
}

Settings open_mpi_settings(const std::string& prefix) {
    const std::string directory = open_mpi_directory(prefix);
    const std::string chosen =
        variable_or("OMPI_MCA_mca_base_param_files", variable_or("OMPI_MCA_mca_param_files", ""));
    std::vector<std::string> files = {variable_or("HOME", "") + "/.openmpi/mca-params.conf",
                                      directory + "/openmpi-mca-params.conf"};
    if (!chosen.empty()) files = split(chosen, ',');

    Settings settings;
    std::reverse(files.begin(), files.end());  // the first in the list wins
    for (const std::string& file : files) settings.add_open_mpi_file(file);
    settings.add_environment("OMPI_MCA_");
    settings.add_open_mpi_file(directory + "/openmpi-mca-params-override.conf");
    return settings;
}

Settings ucx_settings(const std::string& prefix) {
    Settings settings;
    for (const std::string& directory :
         {std::string("/etc/ucx"), prefix + "/etc/ucx", variable_or("HOME", ""),
          variable_or("UCX_CONFIG_DIR", ""), real_path(".")}) {
        if (!directory.empty()) settings.add_ucx_file(directory + "/ucx.conf");
    }
    settings.add_environment("");
    return settings;
}

}  // namespace mlc::tools
