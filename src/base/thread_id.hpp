#pragma once

#include <sys/syscall.h>
#include <unistd.h>

namespace mlc {

// The kernel's id of the calling thread. glibc has gettid only from 2.30 on.
inline pid_t thread_id() { return static_cast<pid_t>(syscall(SYS_gettid)); }

}  // namespace mlc
