/* Calls at awkward moments in a process's life. memlocus is linked statically, so that this
 * program's constructors may run before its own. */
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "integration/process/support.h"

static void outside_init(char** arguments) {
    (void)arguments;
    const mlc_subscription_attr_t attr = {.struct_size = sizeof attr,
                                          .handler = (mlc_handler_t)(void (*)(void))abort,
                                          .events = MLC_EVENT_ALLOC};
    mlc_subscription_t subscription;
    mlc_finalize();
    check_host(&linked);
    REQUIRE(dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD) == NULL);
    start_cuda();
    check_every_way(&linked);
    REQUIRE(mlc_subscribe(&attr, &subscription) == MLC_ERR_NOT_INITIALIZED);
    REQUIRE(is_in_mode(&linked, "none"));

    for (int round = 0; round < 2; ++round) {
        REQUIRE(mlc_init() == MLC_OK && mlc_subscribe(&attr, &subscription) == MLC_OK);
        mlc_finalize();
        check_every_way(&linked);
        REQUIRE(mlc_subscribe(&attr, &subscription) == MLC_ERR_NOT_INITIALIZED);
        mlc_finalize();
    }
}

static struct buffer survivor;
static mlc_region_t survivors_region;

/* Registered before cuInit, so it runs after the driver has shut down. */
static void after_the_driver(void) {
    enum { DEINITIALIZED = 4 };
    const int result = CU(cuMemFree_v2, survivor.base);
    const mlc_kind_t kind = mlc_kind(survivor.base);
    /* A real driver does not promise when it shuts down, or what it unmaps then. */
    if (SIM(calls) != NULL) REQUIRE(result == DEINITIALIZED && kind != MLC_KIND_HOST);
    REQUIRE(mlc_deregister(survivors_region) == MLC_OK);
    mlc_finalize();
    REQUIRE(mlc_init() == MLC_OK && state_of(&linked).driver_version != 0);
    dprintf(STDOUT_FILENO, "outlived the driver\n");
}

__attribute__((constructor(101))) static void before_main(int argc, char** argv) {
    if (argc < 2 || strcmp(argv[1], "static-objects") != 0) return;
    atexit(after_the_driver);
    check_host(&linked);
    REQUIRE(mlc_init() == MLC_OK);
    start_cuda();
    survivor = allocate(PLAIN);
    REQUIRE(mlc_register(survivor.base, survivor.length, NULL, &survivors_region) == MLC_OK);
}

static void static_objects(char** arguments) {
    (void)arguments;
    check_live(&linked, survivor);
}

/* LIBRARY */
static void closed(char** arguments) {
    void* library = open_library(arguments[0]);
    REQUIRE(copy_in(library).init() == MLC_OK);
    start_cuda();
    const struct buffer old = allocate(LARGE);
    REQUIRE(dlclose(library) == 0);
    release(old);
    const struct buffer unattended = allocate(LARGE);

    const struct copy again = copy_in(open_library(arguments[0]));
    check_live(&again, unattended);
    check_every_way(&again);
    print_state(&again);
}

static pthread_t rival;
static int rival_id;

static void* initialise(void* unused) {
    ADD(rival_id, gettid());
    REQUIRE(mlc_init() == MLC_OK);
    return unused;
}

static bool is_asleep(int thread) {
    char path[64], state = 0;
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", thread);
    FILE* file = fopen(path, "r");
    REQUIRE(file != NULL && fscanf(file, "%*d %*s %c", &state) == 1);
    fclose(file);
    return state == 'S';
}

/* Called by the plugin's constructor, with the loader's lock held. The rival needs that lock. */
__attribute__((visibility("default"))) void in_plugin_constructor(void);
void in_plugin_constructor(void) {
    rival = start_thread(initialise, NULL);
    while (LOAD(rival_id) == 0 || !is_asleep(LOAD(rival_id))) sched_yield();
    REQUIRE(mlc_init() == MLC_OK);
    check_every_way(&linked);
}

/* PLUGIN */
static void in_constructor(char** arguments) {
    start_cuda();
    check_every_way(&linked);
    open_library(arguments[0]);
    pthread_join(rival, NULL);
    check_every_way(&linked);
    print_state(&linked);
}

static int interruptions;

static void look_up_in_handler(int signal) {
    mlc_info_t info = {.struct_size = sizeof info};
    REQUIRE(mlc_kind(&signal) == MLC_KIND_HOST);
    if (survivor.base != NULL) {
        REQUIRE(mlc_kind(survivor.base) == MLC_KIND_DEVICE);
        REQUIRE(mlc_query(survivor.base, 8, &info) == MLC_OK && info.base == survivor.base);
    }
    ADD(interruptions, 1);
}

/* A handler that took our lock would hang, and one that entered the simulated driver would abort.
 */
static void in_signal_handler(char** arguments) {
    (void)arguments;
    REQUIRE(mlc_init() == MLC_OK);
    start_cuda();
    if (state_of(&linked).hooks & MLC_HOOKS_BISTRO) survivor = allocate(PLAIN);
    const struct sigaction action = {.sa_handler = look_up_in_handler, .sa_flags = SA_RESTART};
    sigaction(SIGALRM, &action, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    for (unsigned round = 0; LOAD(interruptions) < 3000; ++round) {
        release(allocate(round % 16 == 0 ? round / 16 % WAYS : PLAIN));
    }
    signal(SIGALRM, SIG_IGN);
}

int main(int argc, char** argv) {
    (void)argc;
    static const struct scenario scenarios[] = {{"outside-init", outside_init},
                                                {"static-objects", static_objects},
                                                {"closed", closed},
                                                {"in-constructor", in_constructor},
                                                {"in-signal-handler", in_signal_handler}};
    return run_scenario(scenarios, COUNT(scenarios), argv);
}
