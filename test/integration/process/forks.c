/* Forks at awkward moments. Most scenarios take the number of children. */
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "integration/process/support.h"

static int stopping;

/* A child that inherited a lock ends by its alarm. */
static void in_child(void (*body)(void)) {
    const pid_t child = fork();
    if (child == 0) {
        alarm(20);
        body();
        _exit(0);
    }
    int status = -1;
    REQUIRE(child > 0 && waitpid(child, &status, 0) == child);
    REQUIRE(!WIFSIGNALED(status));
    REQUIRE(status == 0);
}

static void fork_during(void* (*other)(void*), const char* children, void (*body)(void)) {
    pthread_t threads[3];
    for (size_t i = 0; i < COUNT(threads); ++i) threads[i] = start_thread(other, NULL);
    for (int left = atoi(children); left > 0; --left) in_child(body);
    ADD(stopping, 1);
    for (size_t i = 0; i < COUNT(threads); ++i) pthread_join(threads[i], NULL);
}

static struct buffer inherited, unrecorded;
static mlc_region_t inherited_region;

/* Blocks of a registered pool need no driver call, so our lock is held for much of the time. */
static void* allocate_and_register(void* unused) {
    enter_context();
    while (!LOAD(stopping)) {
        const struct buffer buffer = allocate(PLAIN);
        mlc_region_t pool, block;
        REQUIRE(mlc_register(buffer.base, buffer.length, NULL, &pool) == MLC_OK);
        for (int i = 0; i < 16; ++i) {
            REQUIRE(mlc_register(buffer.base, 256, NULL, &block) == MLC_OK);
            REQUIRE(mlc_deregister(block) == MLC_OK);
        }
        REQUIRE(mlc_deregister(pool) == MLC_OK);
        release(buffer);
    }
    return unused;
}

static __typeof__(&mlc_sim_calls) count_calls;

static void use_what_was_inherited(void) {
    const uint64_t calls = count_calls != NULL ? count_calls(NULL) : 0;
    REQUIRE(mlc_init() == MLC_OK);
    REQUIRE(mlc_kind(&calls) == (is_in_mode(&linked, "none") ? MLC_KIND_UNKNOWN : MLC_KIND_HOST));
    REQUIRE(mlc_kind(inherited.base) == MLC_KIND_DEVICE);
    REQUIRE(mlc_kind(unrecorded.base) == MLC_KIND_UNKNOWN);
    REQUIRE(mlc_deregister(inherited_region) == MLC_OK);
    mlc_finalize();
    REQUIRE(count_calls == NULL || count_calls(NULL) == calls);
}

static void during_allocation(char** children) {
    start_cuda();
    count_calls = SIM(calls);
    unrecorded = allocate(LARGE);
    REQUIRE(mlc_init() == MLC_OK);
    inherited = allocate(PLAIN);
    REQUIRE(mlc_register(inherited.base, inherited.length, NULL, &inherited_region) == MLC_OK);
    fork_during(allocate_and_register, *children, use_what_was_inherited);
    check_live(&linked, unrecorded);
}

static struct buffer unseen[WAYS];
static struct copy inspected;
static const char* late_library;

static void expect_nothing_unseen_is_host(void) {
    if (late_library != NULL) inspected = copy_in(open_library(late_library));
    for (int round = 0; round < 2; ++round) {
        for (enum way way = 0; way < WAYS; ++way) {
            if (way != PINNED) REQUIRE(inspected.kind(unseen[way].base) == MLC_KIND_UNKNOWN);
        }
        REQUIRE(inspected.init() == MLC_OK);
    }
}

static void close_all_and_fork_again(void) {
    for (int file = 3; file < 1024; ++file) close(file);
    in_child(expect_nothing_unseen_is_host);
}

/* No call of memlocus's comes between cuInit and the fork. It takes "early" to call mlc_init first,
 * "never" not to, or the path of another copy of the library, which only the child loads. */
static void after_unseen_cuda(char** arguments) {
    inspected = linked;
    if (strcmp(*arguments, "early") == 0) REQUIRE(mlc_init() == MLC_OK);
    if (**arguments == '/') late_library = *arguments;
    start_cuda();
    for (enum way way = 0; way < WAYS; ++way) unseen[way] = allocate(way);
    in_child(expect_nothing_unseen_is_host);
    if (late_library == NULL) in_child(close_all_and_fork_again);
}

static void use_cuda(void) {
    check_host(&linked);
    start_cuda();
    check_every_way(&linked);
    print_state(&linked);
}

static void before_cuda(char** children) {
    REQUIRE(mlc_init() == MLC_OK);
    check_host(&linked);
    for (int left = atoi(*children); left > 0; --left) in_child(use_cuda);
    use_cuda();
}

/* The C library does not release the lock of the loader's list in a child. */
static void use_the_loader(void) {
    check_host(&linked);
    open_library("libresolv.so.2");
}

/* Without a driver, each lookup asks the loader whether one has come. */
static void* look_up(void* unused) {
    while (!LOAD(stopping)) REQUIRE(mlc_kind(&unused) == MLC_KIND_HOST);
    return unused;
}

static void during_driverless_lookups(char** children) {
    fork_during(look_up, *children, use_the_loader);
}

/* With import slots redirected, each mlc_init goes through the loaded objects again. */
static void* initialise(void* unused) {
    while (!LOAD(stopping)) REQUIRE(mlc_init() == MLC_OK);
    return unused;
}

static void initialise_and_use_cuda(void) {
    REQUIRE(mlc_init() == MLC_OK);
    use_the_loader();
    use_cuda();
}

static void during_installation(char** children) {
    fork_during(initialise, *children, initialise_and_use_cuda);
}

int main(int argc, char** argv) {
    REQUIRE(argc == 3);
    static const struct scenario scenarios[] = {
        {"during-allocation", during_allocation},
        {"after-unseen-cuda", after_unseen_cuda},
        {"before-cuda", before_cuda},
        {"during-driverless-lookups", during_driverless_lookups},
        {"during-installation", during_installation}};
    return run_scenario(scenarios, COUNT(scenarios), argv);
}
