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
#include <memory>
#include <span>

#include "config/ucx_directory.hpp"

namespace mlc::config {
namespace {

struct Place {
    const char* folder;  // null or empty if there is no such place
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

// False unless something is at that place.
bool locate(const Place& place, std::span<char> path, struct stat& status) {
    if (place.folder == nullptr || place.folder[0] == '\0') return false;
    const int length = std::snprintf(path.data(), path.size(), "%s/%s", place.folder, place.file);
    return static_cast<std::size_t>(length) < path.size() && stat(path.data(), &status) == 0;
}

// A file that is at several places counts at the last, so that its faults are reported once.
void read_places(Settings& settings, std::span<const Place> places) {
    char path[PATH_MAX];
    for (auto place = places.begin(); place != places.end(); ++place) {
        struct stat status {};
        if (!locate(*place, path, status)) continue;
        const bool again = std::any_of(place + 1, places.end(), [&](const Place& later) {
            struct stat other {};
            return locate(later, path, other) && other.st_dev == status.st_dev &&
                   other.st_ino == status.st_ino;
        });
        if (!again && locate(*place, path, status)) read_path(settings, path);
    }
}

using Buffer = std::unique_ptr<char, decltype([](char* bytes) { std::free(bytes); })>;

Buffer allocate(std::size_t size) { return Buffer(static_cast<char*>(std::malloc(size))); }

// The parent of UCX's library folder.
Buffer ucx_prefix() {
    Buffer folder = allocate(PATH_MAX);
    if (!folder || !find_ucx_folder({folder.get(), PATH_MAX})) return nullptr;
    *std::strrchr(folder.get(), '/') = '\0';
    return folder;
}

}  // namespace

void read_path(Settings& settings, const char* path) {
    struct stat status {};
    if (stat(path, &status) != 0) return;
    if (!S_ISREG(status.st_mode)) return settings.note("%s is ignored: not a regular file", path);
    const auto size = static_cast<std::size_t>(status.st_size);
    if (size == 0) return;
    if (size > kLargestFile) {
        return settings.note("%s is ignored: it is larger than %zu bytes", path, kLargestFile);
    }

    const Buffer text = allocate(size);
    const ssize_t length = text ? read_whole(path, {text.get(), size}) : -1;
    if (length < 0) return settings.note("%s is ignored: %s", path, std::strerror(errno));
    settings.read_file({text.get(), static_cast<std::size_t>(length)}, path, Machine::detect());
}

void read_sources(Settings& settings) {
    // A set-user-ID program must not read, and quote in warnings, files that its caller chose.
    if (getauxval(AT_SECURE) != 0) return read_path(settings, "/etc/ucx/ucx.conf");

    const Buffer prefix = ucx_prefix();
    const Buffer current(getcwd(nullptr, 0));
    const Place places[] = {
        {"/etc/ucx"},
        {prefix.get(), "etc/ucx/ucx.conf"},
        {std::getenv("HOME")},
        {std::getenv("UCX_CONFIG_DIR")},
        {current ? current.get() : "."},
    };
    read_places(settings, places);
    settings.read_environment(environ);
}

}  // namespace mlc::config
