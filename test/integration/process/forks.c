/* Forks at awkward moments. Each scenario's argument is the number of children. */
#include <stdlib.h>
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

static void use_cuda(void) {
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
        {"before-cuda", before_cuda},
        {"during-driverless-lookups", during_driverless_lookups},
        {"during-installation", during_installation}};
    return run_scenario(scenarios, COUNT(scenarios), argv);
}
