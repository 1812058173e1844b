/*
 * Calls `exit` in a signal handler, at each instruction that memlocus runs for one allocation and
 * its free. The processor's trap flag raises the signal after every instruction, and each time a
 * child exits in the program's place. Prints how many children did so, and names those that hung,
 * crashed or left no report where one is asked for. Standard error must be a file.
 *
 * The driver's own instructions are left out. With or without memlocus, a call of the driver from
 * an exit handler would wait for ever for the lock of the call that was interrupted.
 */
#include <link.h>
#include <memlocus.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "driver.h"

enum { kStatus = 14, kMostCode = 1 << 22 };

static long (*real_syscall)(long, ...);
static int is_child;
static uintptr_t code_begin, code_length;
static char was_reached[kMostCode];
static void* lasting;
static int wants_report, exits, failures;

/* A child passes for its parent, or it would write no report. */
pid_t getpid(void) { return (pid_t)syscall(is_child ? SYS_getppid : SYS_getpid); }

/* A child has one thread, so memlocus's waits for another need take no time. */
long syscall(long number, ...) {
    long words[6];
    va_list arguments;
    va_start(arguments, number);
    for (int at = 0; at < 6; ++at) words[at] = va_arg(arguments, long);
    va_end(arguments);
    if (is_child && number == SYS_nanosleep) return 0;
    if (real_syscall == NULL) real_syscall = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    return real_syscall(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

static int find_code(struct dl_phdr_info* object, size_t size, void* unused) {
    (void)size, (void)unused;
    if (strstr(object->dlpi_name, "libmemlocus.so") == NULL) return 0;
    for (int at = 0; at < object->dlpi_phnum; ++at) {
        const Elf64_Phdr* segment = &object->dlpi_phdr[at];
        if (segment->p_type != PT_LOAD || (segment->p_flags & PF_X) == 0) continue;
        code_begin = object->dlpi_addr + segment->p_vaddr;
        code_length = segment->p_memsz;
    }
    return 1;
}

static void exit_in_child(uintptr_t offset) {
    int status = 0;
    const off_t before = lseek(STDERR_FILENO, 0, SEEK_CUR);
    if (syscall(SYS_fork) == 0) { /* `fork` would wait for memlocus's lock */
        is_child = 1;
        alarm(10);
        exit(kStatus);
    }
    wait(&status);
    const int has_reported = lseek(STDERR_FILENO, 0, SEEK_CUR) > before;
    ++exits;
    if (WIFEXITED(status) && WEXITSTATUS(status) == kStatus && has_reported == wants_report) return;
    dprintf(STDOUT_FILENO, "at offset %#lx of the code: wait status %#x, %s\n", offset, status,
            has_reported ? "a report" : "no report");
    if (++failures == 3) _exit(1);
}

static void on_step(int number, siginfo_t* info, void* context) {
    (void)number, (void)info;
    const uintptr_t offset = ((ucontext_t*)context)->uc_mcontext.gregs[REG_RIP] - code_begin;
    if (offset < code_length && !was_reached[offset]) {
        was_reached[offset] = 1;
        exit_in_child(offset);
    }
}

/* As a static object's destructor might. */
static void free_at_exit(void) { release(lasting); }

/* Not inlined, since the push would overwrite a caller's red zone. */
__attribute__((noinline)) static void toggle_stepping(void) {
    __asm__ volatile("pushfq; xorq $0x100, (%%rsp); popfq" ::: "memory", "cc");
}

int main(void) {
    wants_report = getenv("MEMLOCUS_REPORT") != NULL;
    if (mlc_init() != MLC_OK) return 1;
    dl_iterate_phdr(find_code, NULL);
    if (code_length > kMostCode) return 1;
    enter_context();
    void* driver = dlopen("libcuda.so.1", RTLD_LAZY);
    int (*mem_alloc)(void**, size_t) = (int (*)(void**, size_t))dlsym(driver, "cuMemAlloc_v2");
    int (*mem_free)(void*) = (int (*)(void*))dlsym(driver, "cuMemFree_v2");
    lasting = allocate(5000); /* with it the driver maps nothing more, under its own lock */
    void* buffer = allocate(1000);
    release(buffer);
    atexit(free_at_exit);

    const struct sigaction action = {.sa_sigaction = on_step, .sa_flags = SA_SIGINFO};
    sigaction(SIGTRAP, &action, NULL);
    toggle_stepping();
    const int failed = mem_alloc(&buffer, 1000) != 0 || mem_free(buffer) != 0;
    toggle_stepping();
    printf("%d exits\n", exits);
    return failed || failures != 0;
}
