#include "config/sources.hpp"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <span>

#include "config/heap_buffer.hpp"
#include "config/ucx_directory.hpp"

namespace mlc::config {
namespace {

struct Location {
    const char* directory;  // null or empty if there is no such location
    const char* file = "ucx.conf";
};

// The number of bytes read, or -1 with errno set.
ssize_t read_whole(const char* path, std::span<char> buffer) {
    // O_NONBLOCK in case a FIFO has taken the file's place since it was looked at.
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (file < 0) return -1;
    std::size_t length = 0;
    ssize_t count = 0;
    do {
        count = TEMP_FAILURE_RETRY(read(file, buffer.data() + length, buffer.size() - length));
        if (count > 0) length += count;
    } while (count > 0 && length < buffer.size());
    close(file);
    return count < 0 ? -1 : static_cast<ssize_t>(length);
}

// False unless something is at that location.
bool locate(const Location& location, std::span<char> path, struct stat& status) {
    if (location.directory == nullptr || location.directory[0] == '\0') return false;
    const int length =
        std::snprintf(path.data(), path.size(), "%s/%s", location.directory, location.file);
    return static_cast<std::size_t>(length) < path.size() && stat(path.data(), &status) == 0;
}

// A file that is at several locations is read only at the last, so that its errors are reported
// once.
bool visit_locations(std::span<const Location> locations, FunctionRef<void(const char*)> visit) {
    const HeapBuffer buffer = allocate_buffer(PATH_MAX);
    if (!buffer) return false;
    const std::span<char> path(buffer.get(), PATH_MAX);
    for (auto location = locations.begin(); location != locations.end(); ++location) {
        struct stat status {};
        if (!locate(*location, path, status)) continue;
        const bool again = std::any_of(location + 1, locations.end(), [&](const Location& later) {
            struct stat other {};
            return locate(later, path, other) && other.st_dev == status.st_dev &&
                   other.st_ino == status.st_ino;
        });
        if (!again && locate(*location, path, status)) visit(path.data());
    }
    return true;
}

// The parent of UCX's library directory.
HeapBuffer ucx_prefix() {
    HeapBuffer directory = allocate_buffer(PATH_MAX);
    if (!directory || !find_ucx_directory({directory.get(), PATH_MAX})) return nullptr;
    *std::strrchr(directory.get(), '/') = '\0';
    return directory;
}

}  // namespace

void read_path(Settings& settings, const char* path) {
    struct stat status {};
    if (stat(path, &status) != 0) return;
    if (!S_ISREG(status.st_mode)) return settings.note("%s is ignored: not a regular file", path);
    const auto size = static_cast<std::size_t>(status.st_size);
    if (size == 0) return;
    if (size > kMaxFileSize) {
        return settings.note("%s is ignored: it is larger than %zu bytes", path, kMaxFileSize);
    }

    const HeapBuffer text = allocate_buffer(size);
    const ssize_t length = text ? read_whole(path, {text.get(), size}) : -1;
    if (length < 0) return settings.note("%s is ignored: %s", path, std::strerror(errno));
    settings.read_file({text.get(), static_cast<std::size_t>(length)}, path, MachineInfo::detect());
}

bool for_each_file(FunctionRef<void(const char* path)> visit) {
    const HeapBuffer prefix = ucx_prefix();
    const HeapBuffer current(getcwd(nullptr, 0));
    const Location locations[] = {
        {"/etc/ucx"},
        {prefix.get(), "etc/ucx/ucx.conf"},
        {std::getenv("HOME")},
        {std::getenv("UCX_CONFIG_DIR")},
        {current ? current.get() : "."},
    };
    return visit_locations(locations, visit);
}

void read_sources(Settings& settings) {
    // A set-user-ID program must not read, and quote in warnings, files that its caller chose.
    if (getauxval(AT_SECURE) != 0) return read_path(settings, "/etc/ucx/ucx.conf");

    if (!for_each_file([&settings](const char* path) { read_path(settings, path); })) {
        settings.note("the ucx.conf files are ignored: out of memory");
    }
    settings.read_environment(environ);
}

}  // namespace mlc::config
