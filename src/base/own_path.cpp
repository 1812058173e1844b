#include "base/own_path.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "base/environment.hpp"
#include "base/log.hpp"
#include "base/text.hpp"

namespace mlc {
namespace {

// False, with errno set, if the last cannot be made.
bool make_directories(const char* directory) {
    for (const char* slash = directory; (slash = std::strchr(slash + 1, '/')) != nullptr;)
        mkdir(Text::format("%.*s", static_cast<int>(slash - directory), directory).c_str(), 0777);
    return mkdir(directory, 0777) == 0 || errno == EEXIST;
}

}  // namespace

bool make_own_path(const char* directory, const char* extension, FilePath& path) {
    if (!make_directories(directory) || realpath(directory, path.data()) == nullptr) {
        log(MLC_LOG_WARN, "cannot write to %s: %s", directory, std::strerror(errno));
        path = {};
        return false;
    }
    const std::optional<long> rank = rank_from_launcher();
    const Text part = rank ? Text::format("rank%ld.", *rank) : Text();
    const std::size_t used = std::strlen(path.data());
    return std::snprintf(&path[used], path.size() - used, "/memlocus.%s%d.%s", part.c_str(),
                         getpid(), extension) > 0;
}

}  // namespace mlc
