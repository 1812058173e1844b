/* Usage: install_race SEED
 * Installs the hooks while eight threads allocate, look up and free. Prints the mode it ends in. */
#include <sched.h>
#include <signal.h>
#include <stdlib.h>

#include "integration/process/support.h"

enum role { STEADY, DEAF, SPAWNING, INITIALISING };

static struct worker {
    enum role role;
    unsigned seed;
    struct buffer held[3];
    pthread_t thread;
} workers[] = {{STEADY},   {STEADY},   {DEAF},         {DEAF},
               {SPAWNING}, {SPAWNING}, {INITIALISING}, {INITIALISING}};

static int warm_workers, go, installers_left = 3;

/* Replaces one buffer. The others may be older than the hooks, or as old. */
static void churn(struct worker* worker) {
    struct buffer* victim = &worker->held[rand_r(&worker->seed) % COUNT(worker->held)];
    release(*victim);
    *victim = allocate(rand_r(&worker->seed) % WAYS);
    for (size_t i = 0; i < COUNT(worker->held); ++i) check_live(&linked, worker->held[i]);
    check_host(&linked);
}

static void* churn_once(void* worker) {
    enter_context();
    churn(worker);
    return NULL;
}

static void install(void) {
    REQUIRE(mlc_init() == MLC_OK);
    ADD(installers_left, -1);
}

static void* work(void* argument) {
    struct worker* worker = argument;
    sigset_t all;
    sigfillset(&all);
    if (worker->role == DEAF) pthread_sigmask(SIG_BLOCK, &all, NULL);
    enter_context();
    for (size_t i = 0; i < COUNT(worker->held); ++i) worker->held[i] = allocate(PLAIN);
    ADD(warm_workers, 1);

    while (LOAD(installers_left) > 0) {
        if (worker->role == SPAWNING) {
            pthread_join(start_thread(churn_once, worker), NULL);
        } else if (worker->role == INITIALISING && LOAD(go)) {
            install();
            worker->role = STEADY;
        } else {
            churn(worker);
        }
    }
    for (size_t i = 0; i < COUNT(worker->held); ++i) churn(worker);
    return NULL;
}

int main(int argc, char** argv) {
    REQUIRE(argc == 2);
    start_cuda();
    for (size_t i = 0; i < COUNT(workers); ++i) {
        workers[i].seed = atoi(argv[1]) * COUNT(workers) + i;
        workers[i].thread = start_thread(work, &workers[i]);
    }
    while (LOAD(warm_workers) < (int)COUNT(workers)) sched_yield();
    ADD(go, 1);
    install();
    for (size_t i = 0; i < COUNT(workers); ++i) pthread_join(workers[i].thread, NULL);

    for (size_t i = 0; i < COUNT(workers); ++i) {
        for (size_t j = 0; j < COUNT(workers[i].held); ++j) {
            check_live(&linked, workers[i].held[j]);
            release(workers[i].held[j]);
            REQUIRE(mlc_kind(workers[i].held[j].base) == MLC_KIND_HOST);
        }
    }
    print_state(&linked);
    return 0;
}
