// What can be learnt of installed libraries without running any of their code.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace mlc::tools {

bool exists(const std::string& path);
std::string real_path(const std::string& path);  // or the path as it is, if it leads nowhere
std::string directory_of(const std::string& path);
std::string name_of(const std::string& path);

// "/opt/x" for /opt/x/lib/libmpi.so, /opt/x/lib/x86_64-linux-gnu/libmpi.so or /opt/x/bin/mpirun.
std::string prefix_of(const std::string& path);

// The quoted value of a macro in a header, or "".
std::string defined_in(const std::string& header, const std::string& macro);

struct Dependencies {
    std::vector<std::string> found;    // paths, in the order of loading
    std::vector<std::string> missing;  // names
    bool is_listed = false;

    // The first whose file name starts so, or "".
    std::string find(std::string_view start) const;
};

// What the loader would load with this program or library, in this environment.
Dependencies dependencies_of(const std::string& path);

}  // namespace mlc::tools
