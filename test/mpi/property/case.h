/* A property is a function that draws a case and makes its MPI calls. Each case runs twice: first
 * on host memory, and then on memory of any kind, where all that it observes must be the same. So
 * what it draws and observes may depend on neither addresses nor timing. */
#ifndef MLC_TEST_CASE_H
#define MLC_TEST_CASE_H

#include "../harness/job.h"
#include "random.h"
#include "stock.h"

enum { MOST_RANKS = 4 };

/* Defines the word NAME:CASES. */
#define PROPERTY(name)                                   \
    void name##_case(void);                              \
    SCENARIO(name) { run_cases(argument, name##_case); } \
    void name##_case(void)

void run_cases(const char* how_many, void (*property)(void));

/* Every rank must draw as much from the first, and gets the same. */
extern _Thread_local random_t *shared, *own;

/* Two duplicates of `world`: for the case's calls, and for notes that put these in order. A thread
 * that runs cases beside another needs its own. */
typedef struct {
    MPI_Comm calls, notes;
} communicators_t;
extern _Thread_local communicators_t comm;
communicators_t new_communicators(void);

/* A note is an empty host message. A rank needs none from itself. */
void send_note(int to);
void await_note(int from);

void observe(const char* what, long long value);
void observe_bytes(const char* what, const char* bytes, size_t size);

/* An MPI error ends the job, unless it comes between these two. The second observes the code's
 * class and the calls of the error handler, if there is one, and returns whether there was an
 * error. */
void allow_errors(void);
bool observe_error(int code);
void handle_error(int code);
int class_of(int code);

/* Zeroed memory that lasts as long as the run; and work for its end, which is done last first. */
void* scratch(size_t size);
void at_end(void (*work)(void*), void* argument);

/* Each rank draws for each case whether it calls MPI_Send_c or MPI_Send, and so on. */
extern _Thread_local bool large_counts;
#if MPI_VERSION >= 4
#define EITHER(call, ...) (large_counts ? call##_c(__VA_ARGS__) : call(__VA_ARGS__))
#else
#define EITHER(call, ...) call(__VA_ARGS__)
#endif

/* The numbers, as wide as the case's calls take them. */
const void* as_counts(const int* numbers, int length);

#endif
