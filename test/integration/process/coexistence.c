/* memlocus, linked statically, beside others who change the driver's code or import slots. Each
 * scenario's first argument says whether the other comes "before" or "after" mlc_init. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "integration/process/support.h"

static void initialise_with(void (*other)(char** arguments), char** arguments) {
    const bool before = strcmp(arguments[0], "before") == 0;
    open_driver();
    if (before) other(arguments + 1);
    REQUIRE(mlc_init() == MLC_OK);
    if (!before) other(arguments + 1);
    start_cuda();
}

/* Where events are complete, each of `rounds` calls of check_every_way was heard once. */
static void check_tally(const struct copy* copy, const struct tally* tally, int rounds) {
    if ((state_of(copy).hooks & MLC_HOOKS_BISTRO) == 0) return;
    REQUIRE(tally->allocations == rounds * WAYS && tally->frees == rounds * WAYS);
}

static void check_linked_copy(void) {
    static struct tally tally;
    count_events(&linked, &tally);
    check_every_way(&linked);
    check_tally(&linked, &tally, 1);
    print_state(&linked);
}

static struct copy second;

static void start_second_copy(char** path) {
    second = copy_in(open_library(*path));
    REQUIRE(second.init != linked.init && second.init() == MLC_OK);
}

/* ORDER LIBRARY */
static void two_copies(char** arguments) {
    static struct tally tally;
    initialise_with(start_second_copy, arguments);
    count_events(&second, &tally);
    check_every_way(&second);
    check_linked_copy();
    check_tally(&second, &tally, 2);
    print_state(&second);
}

enum { UCM_VM_MAPPED = 1 << 16, UCM_MEM_TYPE_ALLOC = 1 << 20, UCM_MEM_TYPE_FREE = 1 << 21 };
static int ucx_wants, ucx_heard;

static void hear_from_ucx(int event, void* details, void* argument) {
    (void)details, (void)argument;
    __atomic_or_fetch(&ucx_heard, event, __ATOMIC_SEQ_CST);
}

static void start_ucx(char** libraries) {
    void* library = open_library(libraries[0]);
    ucx_wants = UCM_VM_MAPPED;
    if (libraries[1] != NULL) {
        open_library(libraries[1]);
        ucx_wants |= UCM_MEM_TYPE_ALLOC | UCM_MEM_TYPE_FREE;
    }
    int (*set_handler)(int, int, __typeof__(&hear_from_ucx), void*) =
        (__typeof__(set_handler))symbol(library, "ucm_set_event_handler");
    REQUIRE(set_handler(ucx_wants, 1000, hear_from_ucx, NULL) == 0);
}

/* ORDER LIBUCS [LIBUCM_CUDA] */
static void stock_ucx(char** arguments) {
    initialise_with(start_ucx, arguments);
    __atomic_store_n(&ucx_heard, 0, __ATOMIC_SEQ_CST);
    check_linked_copy();
    REQUIRE(LOAD(ucx_heard) == ucx_wants);
}

#ifdef __x86_64__
static unsigned char *trap, displaced;

static void poke(unsigned char byte) {
    void* page = trap - (uintptr_t)trap % getpagesize();
    REQUIRE(mprotect(page, 1, PROT_READ | PROT_WRITE | PROT_EXEC) == 0);
    *trap = byte;
    REQUIRE(mprotect(page, 1, PROT_READ | PROT_EXEC) == 0);
}

/* As a debugger does when its user deletes the breakpoint and continues. */
static void resume(int signal, siginfo_t* details, void* context) {
    (void)signal, (void)details;
    REQUIRE(--((ucontext_t*)context)->uc_mcontext.gregs[REG_RIP] == (greg_t)trap);
    poke(displaced);
    trap = NULL;
}

static void set_breakpoint(char** offset) {
    const struct sigaction action = {.sa_sigaction = resume, .sa_flags = SA_SIGINFO};
    sigaction(SIGTRAP, &action, NULL);
    trap = (unsigned char*)symbol(driver, "cuMemFree_v2") + atoi(*offset);
    displaced = *trap;
    poke(0xcc);
}

/* ORDER OFFSET */
static void breakpoint(char** arguments) {
    initialise_with(set_breakpoint, arguments);
    check_linked_copy();
    REQUIRE(trap == NULL);
}
#endif

int main(int argc, char** argv) {
    (void)argc;
    static const struct scenario scenarios[] = {
        {"two-copies", two_copies},
        {"stock-ucx", stock_ucx},
#ifdef __x86_64__
        {"breakpoint", breakpoint},
#endif
    };
    return run_scenario(scenarios, COUNT(scenarios), argv);
}
