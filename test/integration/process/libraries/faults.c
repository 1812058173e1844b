/* Preloaded, to make the system refuse what memlocus asks of it. Its mappings and changes of rights
 * all go through syscall(), which hardly anything else uses. MLC_FAULT is one of:
 *
 *   mmap N, mprotect N      the Nth such call fails
 *   mmap N+, mprotect N+    and all after it
 *   exec                    nothing may be made executable
 *   proc                    there is no /proc
 *
 * Each refusal prints "injected fault" on standard error. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

/* Not from unistd.h: the arguments arrive in registers, however many the caller gave. */
long syscall(long number, long a, long b, long c, long d, long e, long f);

static long real_syscall(long number, long a, long b, long c, long d, long e, long f) {
    static __typeof__(&syscall) next;
    if (next == NULL) next = (__typeof__(next))dlsym(RTLD_NEXT, "syscall");
    return next(number, a, b, c, d, e, f);
}

/* What follows the name in MLC_FAULT; null if that is another. */
static const char* fault(const char* name) {
    const char* chosen = getenv("MLC_FAULT");
    return chosen != NULL && strncmp(chosen, name, strlen(name)) == 0 ? chosen + strlen(name)
                                                                      : NULL;
}

static bool is_due(const char* name) {
    static long calls;
    if (fault(name) == NULL) return false;
    char* rest = NULL;
    const long nth = strtol(fault(name), &rest, 10);
    return ++calls == nth || (calls > nth && *rest == '+');
}

static int refuse(int error) {
    static const char line[] = "injected fault\n";
    real_syscall(SYS_write, 2, (long)line, sizeof line - 1, 0, 0, 0);
    errno = error;
    return -1;
}

long syscall(long number, long a, long b, long c, long d, long e, long f) {
    if (number == SYS_mmap || number == SYS_mprotect) {
        if (is_due(number == SYS_mmap ? "mmap" : "mprotect")) return refuse(ENOMEM);
        if ((c & PROT_EXEC) != 0 && fault("exec") != NULL) return refuse(EACCES);
    }
    return real_syscall(number, a, b, c, d, e, f);
}

/* Only memlocus's own files go: a real driver cannot start without /proc. */
int open(const char* path, int flags, ...) {
    va_list arguments;
    va_start(arguments, flags);
    const bool creates = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE;
    const int mode = creates ? va_arg(arguments, int) : 0;
    va_end(arguments);

    Dl_info caller;
    if (fault("proc") != NULL && strncmp(path, "/proc/", strlen("/proc/")) == 0 &&
        dladdr(__builtin_return_address(0), &caller) && strstr(caller.dli_fname, "libmemlocus")) {
        return refuse(ENOENT);
    }
    return (int)real_syscall(SYS_openat, AT_FDCWD, (long)path, flags, mode, 0, 0);
}
