/* An ordinary user of memlocus, for suites to run in adversity. Prints the mode that it ends in. */
#include <errno.h>
#include <stdio.h>

#include "integration/process/support.h"

/* Enough to make the metadata grow. */
static void hold_many(void) {
    static struct buffer held[3000];
    for (size_t i = 0; i < COUNT(held); ++i) held[i] = allocate(PLAIN);
    for (size_t i = 0; i < COUNT(held); i += 7) check_live(&linked, held[i]);

    mlc_region_t region;
    const mlc_status_t status = mlc_register(held[0].base, held[0].length, NULL, &region);
    REQUIRE(status == MLC_OK || status == MLC_ERR_NO_MEMORY);
    check_live(&linked, held[0]);
    if (status == MLC_OK) REQUIRE(mlc_deregister(region) == MLC_OK);
}

static void initialise(void) {
    errno = EDOM;
    REQUIRE(mlc_init() == MLC_OK && errno == EDOM);
}

static void finish(void) {
    check_every_way(&linked);
    hold_many();
    print_state(&linked);
}

static void early(char** arguments) {
    (void)arguments;
    initialise();
    start_cuda();
    finish();
}

static void late(char** arguments) {
    (void)arguments;
    start_cuda();
    const struct buffer old = allocate(LARGE);
    check_live(&linked, old);
    initialise();
    check_live(&linked, old);
    release(old);
    REQUIRE(mlc_kind(old.base) == MLC_KIND_HOST);
    finish();
}

static void hidden_mapping(char** arguments) {
    (void)arguments;
    initialise();
    start_cuda();
    SIM(hide_reservations)(1);
    check_live(&linked, allocate(LARGE));
    finish();
}

/* The runtime asks for entries like this, and a tool that wraps dlsym never hears of it. */
static void by_proc_address(char** arguments) {
    (void)arguments;
    int (*free_before)(void*) = NULL;
    int (*free_after)(void*) = NULL;
    start_cuda();
    REQUIRE(CU(cuGetProcAddress, "cuMemFree", &free_before, 11030, (uint64_t)0) == 0);
    initialise();
    REQUIRE(CU(cuGetProcAddress, "cuMemFree", &free_after, 11030, (uint64_t)0) == 0);

    static struct tally tally;
    count_events(&linked, &tally);
    const struct buffer first = allocate(PLAIN), second = allocate(PLAIN);
    REQUIRE(free_before(first.base) == 0 && free_after(second.base) == 0);
    REQUIRE(mlc_kind(first.base) == MLC_KIND_HOST && mlc_kind(second.base) == MLC_KIND_HOST);
    REQUIRE(tally.frees == (state_of(&linked).hooks & MLC_HOOKS_BISTRO ? 2 : 0));
    finish();
}

/* Null arguments do no harm, and the simulated driver counts a call whatever comes of it. */
static void own_originals(char** arguments) {
    (void)arguments;
    initialise();
    open_driver();
    mlc_hook_t hook = {.struct_size = sizeof hook};
    size_t called = 0;
    for (size_t i = 0; mlc_hook_get(i, &hook) == MLC_OK; ++i) {
        if ((hook.installed & MLC_HOOKS_BISTRO) == 0) continue;
        const uint64_t before = SIM(calls)(hook.name);
        ((int (*)())symbol(driver, hook.name))(NULL, NULL, NULL, NULL, NULL, NULL);
        if (SIM(calls)(hook.name) != before + 1) fail(__FILE__, __LINE__, hook.name);
        ++called;
    }
    REQUIRE(called > 30);
}

static uint64_t calls_but_queries(void) {
    return SIM(calls)(NULL) - SIM(calls)("cuPointerGetAttributes");
}

/* So the hooks can neither add a synchronisation nor leave one out. */
static void same_calls(char** arguments) {
    (void)arguments;
    static struct tally tally;
    initialise();
    start_cuda();
    count_events(&linked, &tally);
    const uint64_t before = calls_but_queries();
    for (enum way way = 0; way < WAYS; ++way) release(allocate(way));
    REQUIRE(calls_but_queries() == before + 2 * WAYS);
    print_state(&linked);
}

static void which_driver(char** arguments) {
    early(arguments);
    puts(state_of(&linked).driver_path);
}

int main(int argc, char** argv) {
    (void)argc;
    static const struct scenario scenarios[] = {{"early", early},
                                                {"late", late},
                                                {"hidden-mapping", hidden_mapping},
                                                {"by-proc-address", by_proc_address},
                                                {"own-originals", own_originals},
                                                {"same-calls", same_calls},
                                                {"which-driver", which_driver}};
    return run_scenario(scenarios, COUNT(scenarios), argv);
}
