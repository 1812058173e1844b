#include "base/os.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <ctime>

#include "base/descriptor.hpp"

namespace mlc::os {

std::size_t page_size() { return static_cast<std::size_t>(getpagesize()); }

void* map(Address hint, std::size_t length, int protection, int flags) {
    flags |= MAP_PRIVATE | MAP_ANONYMOUS;
#ifdef __SANITIZE_THREAD__  // it must see that the pages are new, or it blames their last user
    const long result =
        reinterpret_cast<long>(mmap(pointer_to(hint), length, protection, flags, -1, 0));
#else
    const long result = syscall(SYS_mmap, hint, length, long{protection}, long{flags}, -1L, 0L);
#endif
    return result == -1 ? nullptr : pointer_to(static_cast<Address>(result));
}

void* map_shared(int file, std::size_t length, int protection) {
    const long result =
        syscall(SYS_mmap, 0L, length, long{protection}, long{MAP_SHARED}, long{file}, 0L);
    return result == -1 ? nullptr : pointer_to(static_cast<Address>(result));
}

int memory_file(const char* name, std::size_t length) {
    if (length > largest_file()) {
        errno = EFBIG;
        return -1;
    }
    Descriptor file(syscall(SYS_memfd_create, name, MFD_CLOEXEC | MFD_ALLOW_SEALING));
    const bool is_made =
        file && ftruncate(file.get(), static_cast<off_t>(length)) == 0 &&
        fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0;
    return is_made ? file.release() : -1;
}

std::size_t largest_file() {
    rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_FSIZE, &limit);
    return limit.rlim_cur;
}

void unmap(Range range) { syscall(SYS_munmap, range.begin, range.length()); }

bool protect(Range range, int protection) {
    const Address begin = align_down(range.begin, page_size());
    const Address end = align_up(range.end, page_size());
    return syscall(SYS_mprotect, begin, end - begin, long{protection}) == 0;
}

void pause() {
    const KeepErrno keep_errno;
    const timespec length{0, kPauseMicroseconds * 1000};
    syscall(SYS_nanosleep, &length, nullptr);
}

}  // namespace mlc::os
