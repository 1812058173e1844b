/* The harness of the MPI test program. test/README.md tells how to add a scenario. */
#ifndef MLC_TEST_JOB_H
#define MLC_TEST_JOB_H

#include <mpi.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "driver.h"
#include "memory.h"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

extern int rank, ranks;
extern MPI_Comm world;

/* Each of these defines what the word NAME, or NAME:ARGUMENT, does on the command line, where
 * dashes stand for underscores. One name may have a body in each phase. */

/* Has `const char* argument`, which may be empty. Reports know the function by its name. */
#define SCENARIO(name) STEP(DURING, name, name)
#define BEFORE_MPI(name) STEP(BEFORE, name, before_##name)
#define AFTER_MPI(name) STEP(AFTER, name, after_##name)

/* Has `kind_t kind`, and runs for each kind in the list NAME:KIND,KIND..., or else for all. */
#define SCENARIO_FOR_KINDS(name)                           \
    static void name##_of(kind_t kind);                    \
    SCENARIO(name) { for_each_kind(argument, name##_of); } \
    static void name##_of(kind_t kind)

/* Ends the job, with a message that names the scenario. */
__attribute__((noreturn, format(printf, 1, 2))) void fail(const char* format, ...);
#define REQUIRE(condition, ...) ((condition) ? (void)0 : fail(__VA_ARGS__))

/* Adds to what a failure of this thread prints: at a fatal signal too, after the last of these. */
__attribute__((format(printf, 1, 2))) void describe(const char* format, ...);
void forget_description(void);
void describe_at_death(void);

/* A scenario that takes too long ends the job. This starts its time anew. */
void allow_more_time(void);

/* Whether memlocus is loaded in this rank. */
bool has_memlocus(void);

/* Whether a list with commas has the word. */
bool is_listed(const char* word, const char* list);

/* Rank 0 prints a line. */
__attribute__((format(printf, 1, 2))) void say(const char* format, ...);

/* It is a barrier too. */
bool on_all_ranks(bool condition);

/* Runs function(argument) on a thread that has no context, and waits for it. */
void on_a_new_thread(void* (*function)(void*), void* argument);

/* Takes the words, separated by spaces. It starts and ends MPI, unless the caller has started it.
 */
void run_job(const char* words);

/* The rest serves the macros above. */

typedef enum { BEFORE, DURING, AFTER } phase_t;

typedef struct step {
    phase_t phase;
    const char* name;
    void (*run)(const char* argument);
    struct step* next;
} step_t;

void add_step(step_t* step);
void for_each_kind(const char* list, void (*run)(kind_t));

#define STEP(phase, name, function)                                    \
    __attribute__((visibility("default"))) void function(const char*); \
    __attribute__((constructor)) static void add_##function(void) {    \
        static step_t step = {phase, #name, function, NULL};           \
        add_step(&step);                                               \
    }                                                                  \
    void function(__attribute__((unused)) const char* argument)

#endif
