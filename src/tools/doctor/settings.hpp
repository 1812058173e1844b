// The settings of Open MPI and UCX, read from where they read them.
#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mlc::tools {

std::string variable_or(const char* name, const std::string& otherwise);
std::vector<std::string> split(std::string_view text, char separator);  // without empty parts
bool contains(const std::vector<std::string>& items, std::string_view item);

// Quoted where need be, so that it can be pasted into a shell.
std::string export_command(const std::string& name, const std::string& value);

struct Setting {
    std::string name;  // as it is spelled in its source
    std::string value;
    std::string source;  // "environment", or "PATH:LINE"

    bool is_in_environment() const { return source == "environment"; }
    bool is_off() const;
};

// Later additions win.
class Settings {
  public:
    void add_environment(const std::string& prefix);
    void add_open_mpi_file(const std::string& path);
    void add_ucx_file(const std::string& path);

    // By any of its names, which are given without the environment's prefix.
    std::optional<Setting> find(std::initializer_list<std::string_view> names) const;

    const std::vector<Setting>& all() const { return all_; }
    // Those in sections of ucx.conf that are for other machines. `find` leaves them out.
    const std::vector<Setting>& conditional() const { return conditional_; }

  private:
    std::vector<Setting> all_;
    std::vector<Setting> conditional_;
    std::string prefix_;
};

// `prefix` is where each is installed.
Settings open_mpi_settings(const std::string& prefix);
Settings ucx_settings(const std::string& prefix);

}  // namespace mlc::tools
