#include "file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

namespace mlc::sim {
namespace {

template <class Move, class Byte>
bool move_all(Move move, int fd, size_t offset, Byte* bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        const ssize_t moved =
            move(fd, bytes + done, size - done, static_cast<off_t>(offset + done));
        if (moved <= 0) return false;
        done += moved;
    }
    return true;
}

}  // namespace

std::shared_ptr<File> File::create(const char* name, size_t size) {
    const auto file = adopt(memfd_create(name, MFD_CLOEXEC));
    return file && ftruncate(file->fd_, static_cast<off_t>(size)) == 0 ? file : nullptr;
}

std::shared_ptr<File> File::adopt(int fd) { return fd < 0 ? nullptr : std::make_shared<File>(fd); }

std::shared_ptr<File> File::duplicate(int fd) { return adopt(fcntl(fd, F_DUPFD_CLOEXEC, 0)); }

std::shared_ptr<File> File::of_process(int pid, int fd) {
    char path[64];
    std::snprintf(path, sizeof path, "/proc/%d/fd/%d", pid, fd);
    return adopt(open(path, O_RDWR | O_CLOEXEC));
}

File::~File() { close(fd_); }

size_t File::size() const {
    struct stat status {};
    return fstat(fd_, &status) == 0 ? status.st_size : 0;
}

Result File::share(int& fd) const {
    fd = fcntl(fd_, F_DUPFD_CLOEXEC, 0);
    return fd < 0 ? kOperatingSystem : kSuccess;
}

bool File::read(size_t offset, void* bytes, size_t size) const {
    return move_all(pread, fd_, offset, static_cast<char*>(bytes), size);
}

bool File::write(size_t offset, const void* bytes, size_t size) const {
    return move_all(pwrite, fd_, offset, static_cast<const char*>(bytes), size);
}

void File::discard(size_t offset, size_t size) const {
    fallocate(fd_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset),
              static_cast<off_t>(size));
}

const std::shared_ptr<File>& device_file() {
    struct DeviceMemory {
        std::shared_ptr<File> file = File::create("simulated device memory", size_t{1} << 57);
    };
    const auto& file = immortal<DeviceMemory>().file;
    if (!file) die("cannot create the file for device memory");
    return file;
}

}  // namespace mlc::sim
