#include "file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>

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

struct flock lock_command(int fd, int command, short type, Range range) {
    struct flock lock {};
    lock.l_type = type;
    lock.l_start = static_cast<off_t>(range.begin);
    lock.l_len = static_cast<off_t>(range.length());
    if (fcntl(fd, command, &lock) != 0) die("cannot lock a range of a file");
    return lock;
}

// A message with two descriptors. It stays unread in a socket, which so keeps both open.
struct Parcel {
    using Descriptors = int[2];

    cmsghdr& rights() { return *reinterpret_cast<cmsghdr*>(control); }

    alignas(cmsghdr) char control[CMSG_SPACE(sizeof(Descriptors))] = {};
    char byte = 0;
    iovec data{&byte, 1};
    msghdr message{nullptr, 0, &data, 1, control, sizeof control, 0};
};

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

std::shared_ptr<File> File::receive(int fd) {
    Parcel parcel;
    if (recvmsg(fd, &parcel.message, MSG_PEEK | MSG_DONTWAIT | MSG_CMSG_CLOEXEC) < 0) {
        return duplicate(fd);
    }
    if (parcel.rights().cmsg_type != SCM_RIGHTS) return nullptr;
    Parcel::Descriptors inside = {-1, -1};  // with few descriptors left, only one may arrive
    std::memcpy(inside, CMSG_DATA(&parcel.rights()), parcel.rights().cmsg_len - CMSG_LEN(0));
    if (inside[1] >= 0) close(inside[1]);
    return adopt(inside[0]);
}

std::shared_ptr<File> File::directory(const char* path) {
    return adopt(open(path, O_DIRECTORY | O_CLOEXEC));
}

std::shared_ptr<File> File::directory_again() const {
    return adopt(openat(fd_, ".", O_DIRECTORY | O_CLOEXEC));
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

Result File::share_with(const File& companion, int& fd) const {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) return kOperatingSystem;
    const File sender(ends[0]), receiver(ends[1]);
    const Parcel::Descriptors inside = {fd_, companion.fd_};
    Parcel parcel;
    parcel.rights() = {CMSG_LEN(sizeof inside), SOL_SOCKET, SCM_RIGHTS};
    std::memcpy(CMSG_DATA(&parcel.rights()), inside, sizeof inside);
    return sendmsg(sender.fd_, &parcel.message, 0) == 1 ? receiver.share(fd) : kOperatingSystem;
}

void File::hold(Range range) const { lock_command(fd_, F_OFD_SETLK, F_RDLCK, range); }

void File::let_go(Range range) const { lock_command(fd_, F_OFD_SETLK, F_UNLCK, range); }

Range File::held_by_another(Range within) const {
    if (within.empty()) return {};  // which to the kernel means the rest of the file
    const struct flock found = lock_command(fd_, F_OFD_GETLK, F_WRLCK, within);
    return found.l_type == F_UNLCK ? Range{}
                                   : Range::at(found.l_start, found.l_len).clipped_to(within);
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
