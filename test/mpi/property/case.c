#include "case.h"

#include <inttypes.h>

#include "areas.h"

enum { MOST_OBSERVATIONS = 1000, MOST_WORK = 2000 };

_Thread_local random_t *shared, *own;
_Thread_local communicators_t comm;
_Thread_local bool large_counts;

static uint64_t first_seed = 1;
static MPI_Errhandler handler;

typedef struct {
    bool on_host, errors_allowed;
    int handler_calls, handled;
    long long observations[MOST_OBSERVATIONS];
    int observed, observed_on_host;
    struct {
        void (*work)(void*);
        void* argument;
    } last_work[MOST_WORK];
    int work_count;
} run_t;
static _Thread_local run_t* run;

/* seed:NUMBER is that of each property's first case. The next has the next number. */
SCENARIO(seed) { first_seed = strtoull(argument, NULL, 10); }

void observe(const char* what, long long value) {
    REQUIRE(run->observed < MOST_OBSERVATIONS, "the case observes too much");
    long long* on_host = &run->observations[run->observed++];
    if (run->on_host) *on_host = value;
    REQUIRE(value == *on_host, "%s is %lld, but %lld with host memory", what, value, *on_host);
}

void observe_bytes(const char* what, const char* bytes, size_t size) {
    uint32_t checksum = 0;
    for (size_t at = 0; at < size; ++at) checksum = checksum * 33 + (unsigned char)bytes[at];
    observe(what, checksum);
}

int class_of(int code) {
    int error_class = MPI_SUCCESS;
    MPI_Error_class(code, &error_class);
    return error_class;
}

void allow_errors(void) {
    if (run->errors_allowed) return;
    run->errors_allowed = true;
    if (one_in(own, 2)) MPI_Comm_set_errhandler(comm.calls, MPI_ERRORS_RETURN);
}

/* After a handler has returned, MPICH's call succeeds. */
bool observe_error(int code) {
    observe("the error class", class_of(code));
    observe("the number of calls of the error handler", run->handler_calls);
    observe("the error class that it was given", class_of(run->handled));
    if (run->errors_allowed) MPI_Comm_set_errhandler(comm.calls, handler);
    run->errors_allowed = false;
    return code != MPI_SUCCESS || run->handler_calls > 0;
}

void handle_error(int code) {
    if (run && run->errors_allowed) {
        ++run->handler_calls;
        run->handled = code;
        return;
    }
    char text[MPI_MAX_ERROR_STRING];
    int length = 0;
    MPI_Error_string(code, text, &length);
    fail("%s", text);
}

static void on_error(MPI_Comm* where, int* code, ...) {
    (void)where;
    handle_error(*code);
}

communicators_t new_communicators(void) {
    communicators_t made;
    if (!handler) MPI_Comm_create_errhandler(on_error, &handler);
    MPI_Comm_set_errhandler(world, handler);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
    MPI_Comm_dup(world, &made.calls);
    MPI_Comm_dup(world, &made.notes);
    return made;
}

void send_note(int to) {
    if (to != rank) MPI_Send(NULL, 0, MPI_BYTE, to, 0, comm.notes);
}

void await_note(int from) {
    if (from != rank) MPI_Recv(NULL, 0, MPI_BYTE, from, 0, comm.notes, MPI_STATUS_IGNORE);
}

void at_end(void (*work)(void*), void* argument) {
    REQUIRE(run->work_count < MOST_WORK, "the case holds too much");
    run->last_work[run->work_count].work = work;
    run->last_work[run->work_count++].argument = argument;
}

void* scratch(size_t size) {
    void* memory = allocate(HOST, size + 1).data;
    at_end(free, memory);
    return memory;
}

const void* as_counts(const int* numbers, int length) {
    if (!large_counts) return numbers;
    MPI_Count* wide = scratch((size_t)length * sizeof *wide);
    for (int at = 0; at < length; ++at) wide[at] = numbers[at];
    return wide;
}

static void run_once(void (*property)(void), uint64_t seed, bool on_host) {
    random_t streams[] = {seeded(seed, MOST_RANKS), seeded(seed, (uint64_t)rank)};
    shared = &streams[0];
    own = &streams[1];
    large_counts = one_in(own, 3) && MPI_VERSION >= 4;
    run->on_host = on_host;
    run->observed = run->handler_calls = run->handled = 0;
    forget_description();
    describe("seed:%" PRIu64 " on %d ranks%s%s:", seed, ranks, on_host ? ", on host memory" : "",
             large_counts ? ", with large counts" : "");

    begin_areas(next_bits(own), on_host);
    property();
    MPI_Barrier(comm.notes); /* whatever is written late has had its chance */
    end_areas();
    if (on_host) run->observed_on_host = run->observed;
    REQUIRE(run->observed == run->observed_on_host, "it observed less than with host memory");
    while (run->work_count-- > 0) {
        run->last_work[run->work_count].work(run->last_work[run->work_count].argument);
    }
    run->work_count = 0;
    shared = own = NULL;
}

void run_cases(const char* how_many, void (*property)(void)) {
    const uint64_t cases = strtoull(how_many, NULL, 10);
    REQUIRE(cases > 0, "a number of cases must follow the colon");
    REQUIRE(ranks <= MOST_RANKS, "there are too many ranks");
    if (!comm.calls) comm = new_communicators();
    describe_at_death();
    run = (run_t*)allocate(HOST, sizeof *run).data;
    for (uint64_t seed = first_seed; seed < first_seed + cases; ++seed) {
        allow_more_time();
        run_once(property, seed, true);
        run_once(property, seed, false);
    }
    forget_description();
    free(run);
    run = NULL;
}
