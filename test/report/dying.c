/* Allocates GPU memory, and then ends, or abuses its descriptors, in the way that is named. */
#include <fcntl.h>
#include <memlocus.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "driver.h"

static struct sigaction found;
static sigjmp_buf recovery;

static void say(const char* line) {
    if (write(STDOUT_FILENO, line, strlen(line)) < 0) _exit(1);
}

static void end_alone(int number) { _exit(number); }
static void leave(int number) { exit(number); }
static void recover(int number) { siglongjmp(recovery, number); }

static void chain(int number, siginfo_t* info, void* context) {
    say("handled\n");
    if (found.sa_handler != SIG_DFL) found.sa_sigaction(number, info, context);
    if (number == SIGSEGV) sigaction(number, &found, NULL);
}

static void chain_to_predecessor(int number) {
    const struct sigaction action = {.sa_sigaction = chain, .sa_flags = SA_SIGINFO};
    sigaction(number, &action, &found);
}

static void chain_and_recover(int number, siginfo_t* info, void* context) {
    chain(number, info, context);
    recover(number);
}

static void raise_again(int number) { raise(number); }

static int sees_own_actions(void) {
    const struct sigaction given = {.sa_handler = leave, .sa_flags = SA_RESETHAND};
    struct sigaction first, second;
    sigaction(SIGTERM, &given, &first);
    sigaction(SIGTERM, &first, &second);
    return first.sa_handler == SIG_DFL && second.sa_handler == leave &&
           (second.sa_flags & (SA_RESETHAND | SA_SIGINFO | SA_RESTART)) == SA_RESETHAND &&
           signal(SIGTERM, SIG_IGN) == SIG_DFL && signal(SIGTERM, SIG_DFL) == SIG_IGN;
}

/* Little more than the kernel's own frame, above a guard page. */
static void handle_on_small_stack(int number) {
    const size_t guard = 64 << 10, size = (size_t)sysconf(_SC_MINSIGSTKSZ) + 3072;
    char* memory =
        mmap(NULL, guard + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const stack_t stack = {.ss_sp = memory + guard, .ss_size = size};
    const struct sigaction action = {.sa_sigaction = chain, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    if (mprotect(memory, guard, PROT_NONE) != 0 || sigaltstack(&stack, NULL) != 0) exit(1);
    sigaction(number, &action, &found);
}

__attribute__((noinline, no_sanitize("address", "thread", "undefined"))) void touch(void* address) {
    ((volatile char*)address)[16] = 1;
}

static void churn(long rounds) {
    for (long i = 0; i < rounds; ++i) release(allocate(1000));
}

static void* churn_until_cancelled(void* context) {
    CU(cuCtxSetCurrent, (void*), context);
    for (;; pthread_testcancel()) churn(1);
    return NULL;
}

static void cancel_a_thread(void) {
    void* context = NULL;
    pthread_t thread;
    CU(cuCtxGetCurrent, (void**), &context);
    pthread_create(&thread, NULL, churn_until_cancelled, context);
    usleep(5000);
    pthread_cancel(thread);
    pthread_join(thread, NULL);
}

static void add_region(void* buffer, const char* name) {
    const mlc_region_attr_t attr = {.struct_size = sizeof attr, .name = name};
    mlc_region_t region;
    if (mlc_register(buffer, 100, &attr, &region) != MLC_OK) exit(1);
}

/* With or without memlocus, an exit handler cannot call a driver that the signal interrupted. So
 * the alarm is held back during the one driver call of a registration. */
typedef void at_next_call_t(const char* entry, void (*callback)(void*), void* argument);
static at_next_call_t *before_next, *after_next;
static sigset_t alarm_only;

static void hold_alarm(void* unused);

static void allow_alarm(void* unused) {
    before_next("cuPointerGetAttributes", hold_alarm, unused);
    sigprocmask(SIG_UNBLOCK, &alarm_only, NULL);
}

static void hold_alarm(void* unused) {
    sigprocmask(SIG_BLOCK, &alarm_only, NULL);
    after_next("cuPointerGetAttributes", allow_alarm, unused);
}

static void keep_alarm_out_of_driver(void) {
    void* driver = dlopen("libcuda.so.1", RTLD_LAZY);
    before_next = (at_next_call_t*)dlsym(driver, "mlc_sim_before");
    after_next = (at_next_call_t*)dlsym(driver, "mlc_sim_after");
    sigaddset(&alarm_only, SIGALRM);
    allow_alarm(NULL);
}

/* Regions of host memory keep the thread in memlocus for most of the time. */
static void work_until(int number) {
    static char memory[100];
    const mlc_region_attr_t attr = {.struct_size = sizeof attr, .name = "busy"};
    const struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = number};
    const struct itimerspec soon = {.it_value.tv_nsec = 3000000};
    timer_t timer;
    timer_create(CLOCK_MONOTONIC, (struct sigevent*)&event, &timer);
    timer_settime(timer, 0, &soon, NULL);
    for (mlc_region_t region = {0};; mlc_deregister(region)) {
        if (mlc_register(memory, 100, &attr, &region) != MLC_OK) exit(1);
    }
}

static void limit(int resource, rlim_t most) {
    struct rlimit limits;
    getrlimit(resource, &limits);
    limits.rlim_cur = most;
    setrlimit(resource, &limits);
}

int main(int argc, char** argv) {
    if (argc != 2 || mlc_init() != MLC_OK) return 1;
#define WAY(name) (strcmp(argv[1], name) == 0)
    signal(SIGSEGV, SIG_DFL); /* in place of a sanitizer's */
    signal(SIGBUS, SIG_DFL);
    signal(SIGPIPE, SIG_DFL);
    enter_context();
    void* buffer = allocate(5000);

    if (WAY("touch-unchained")) signal(SIGSEGV, end_alone);
    if (WAY("touch-chained")) chain_to_predecessor(SIGSEGV);
    if (WAY("own-faults")) signal(SIGSEGV, recover);
    if (WAY("term-chained")) chain_to_predecessor(SIGTERM);
    if (WAY("term-ignored")) signal(SIGTERM, SIG_IGN);
    if (WAY("term-small-stack")) handle_on_small_stack(SIGTERM);
    if (WAY("own-actions") && !sees_own_actions()) return 1;
    churn(1);

    if (strncmp(argv[1], "touch", 5) == 0) touch(buffer);
    if (strncmp(argv[1], "term", 4) == 0) raise(SIGTERM);
    if (WAY("cured")) {
        static char copy[5000];
        CU(cuMemcpyDtoH_v2, (void*, const void*, size_t), copy, buffer, sizeof copy);
        touch(copy);
        touch(allocate_managed(sizeof copy));
    }
    if (WAY("recovers-then-aborts")) {
        const struct sigaction action = {.sa_sigaction = chain_and_recover, .sa_flags = SA_SIGINFO};
        sigaction(SIGBUS, &action, &found);
        if (sigsetjmp(recovery, 1) == 0) raise(SIGBUS);
        abort();
    }
    if (WAY("null-one-shot")) {
        const struct sigaction action = {.sa_handler = raise_again, .sa_flags = SA_RESETHAND};
        sigaction(SIGSEGV, &action, NULL);
    }
    if (strncmp(argv[1], "null", 4) == 0) touch(NULL);
    if (WAY("suspended")) {
        sigset_t all, none;
        sigfillset(&all);
        sigemptyset(&none);
        sigprocmask(SIG_BLOCK, &all, NULL);
        raise(SIGTERM);
        sigsuspend(&none);
    }
    if (WAY("full-pipe")) {
        fcntl(STDERR_FILENO, F_SETFL, O_NONBLOCK);
        while (write(STDERR_FILENO, "full", 4) > 0) continue;
        fcntl(STDERR_FILENO, F_SETFL, 0);
        raise(SIGTERM);
    }
    if (WAY("abort")) abort();
    if (WAY("bus")) raise(SIGBUS);
    if (WAY("own-faults")) {
        static volatile int faults;
        sigsetjmp(recovery, 1);
        if (++faults < 100) touch(NULL);
    }
    if (WAY("busy-term")) work_until(SIGTERM);
    if (WAY("busy-exit")) {
        signal(SIGALRM, leave);
        keep_alarm_out_of_driver();
        work_until(SIGALRM);
    }
    if (WAY("cancel")) cancel_a_thread();
    if (WAY("small-files")) {
        limit(RLIMIT_FSIZE, 2048);
        churn(100);
    }
    if (WAY("no-descriptor")) {
        limit(RLIMIT_NOFILE, 3);
        churn(10);
        limit(RLIMIT_NOFILE, 200);
    }
    if (WAY("data-file")) {
        close(STDERR_FILENO);
        if (open("data", O_WRONLY | O_CREAT, 0666) != STDERR_FILENO) return 1;
        mlc_log(MLC_LOG_ERROR, "a line");
    }
    if (WAY("dead-pipe")) {
        for (char byte; read(STDIN_FILENO, &byte, 1) > 0;) continue;
        mlc_log(MLC_LOG_ERROR, "a line");
    }
    if (WAY("names")) {
        add_region(buffer, "a\xfe");
        add_region(buffer, "a\xff");
        add_region(buffer,
                   "a\xef\xbf\xbd"
                   "ff");
    }
    say("went on\n");
    return 0;
}
