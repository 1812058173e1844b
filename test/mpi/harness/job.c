/* Usage: job WORD...
 *
 * Runs the scenarios that the words name, in their order. Rank 0 prints "passed WORD" once every
 * rank has come through one. */
#include "job.h"

#include <execinfo.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "start.h"

enum { SECONDS_FOR_A_STEP = 100, LONGEST_WORD = 200 };

int rank, ranks;
MPI_Comm world;

static step_t* steps;
static char current_word[LONGEST_WORD];
static const char* current_kind = "";
static _Thread_local char description[6000];

void fail(const char* format, ...) {
    char message[500];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fprintf(stderr, "rank %d failed %s%s%s: %s\n%s%s", rank, current_word,
            *current_kind ? " in " : "", current_kind, message, description,
            *description ? "\n" : "");
    _exit(EXIT_FAILURE);
}

void describe(const char* format, ...) {
    const size_t length = strlen(description);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(description + length, sizeof description - length, format, arguments);
    va_end(arguments);
}

void forget_description(void) { *description = '\0'; }

static void fail_by_signal(int number) {
    void* frames[16];
    if (number != SIGTERM) backtrace_symbols_fd(frames, backtrace(frames, 16), STDERR_FILENO);
    fail("%s", strsignal(number));
}

static void fail_if_described(void) {
    if (*description) fail("the process exits");
}

/* The launcher sends SIGTERM to the peers of a rank that has failed. */
void describe_at_death(void) {
    static const int fatal[] = {SIGSEGV, SIGBUS, SIGFPE, SIGABRT, SIGALRM, SIGTERM};
    for (size_t at = 0; at < COUNT_OF(fatal); ++at) signal(fatal[at], fail_by_signal);
    atexit(fail_if_described);
}

void allow_more_time(void) {
    const char* seconds = getenv("MLC_MPI_PATIENCE");
    alarm(seconds ? (unsigned)atoi(seconds) : SECONDS_FOR_A_STEP);
}

bool has_memlocus(void) { return dlsym(RTLD_DEFAULT, "mlc_init"); }

bool is_listed(const char* word, const char* list) {
    for (size_t length; *list; list += length + (list[length] == ',')) {
        length = strcspn(list, ",");
        if (length == strlen(word) && strncmp(list, word, length) == 0) return true;
    }
    return false;
}

void say(const char* format, ...) {
    if (rank != 0) return;
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    putchar('\n');
}

bool on_all_ranks(bool condition) {
    int holds = condition;
    MPI_Allreduce(MPI_IN_PLACE, &holds, 1, MPI_INT, MPI_LAND, world);
    return holds;
}

void on_a_new_thread(void* (*function)(void*), void* argument) {
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, function, argument) == 0, "no thread");
    pthread_join(thread, NULL);
}

void add_step(step_t* step) {
    step->next = steps;
    steps = step;
}

void for_each_kind(const char* list, void (*run)(kind_t)) {
    const bool all = *list == '\0';
    for (kind_t next = 0; all ? next < KINDS : *list != '\0'; ++next) {
        const kind_t kind = all ? next : take_kind(&list);
        current_kind = name_of(kind);
        run(kind);
    }
    current_kind = "";
}

/* Returns whether the current word has a body in this phase. */
static bool run_word(phase_t phase) {
    char name[LONGEST_WORD] = "";
    const char* rest = current_word;
    for (char* letter = name; *rest && *rest != ':'; ++rest) *letter++ = *rest == '-' ? '_' : *rest;

    bool known = false;
    for (const step_t* step = steps; step; step = step->next) {
        if (strcmp(step->name, name) != 0) continue;
        known = true;
        if (step->phase != phase) continue;
        allow_more_time();
        step->run(*rest ? rest + 1 : rest);
        return true;
    }
    REQUIRE(known, "there is no such scenario");
    return false;
}

static void run_phase(phase_t phase, const char* words) {
    for (int length = 0; sscanf(words, "%199s%n", current_word, &length) == 1; words += length) {
        if (!run_word(phase) || phase != DURING) continue;
        MPI_Barrier(world);
        say("passed %s", current_word);
    }
    allow_more_time();
}

__attribute__((visibility("default"))) void run_job(const char* words) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    open_driver();
    run_phase(BEFORE, words);
    start_mpi();
    MPI_Comm_rank(world, &rank);
    MPI_Comm_size(world, &ranks);
    run_phase(DURING, words);
    end_mpi();
    run_phase(AFTER, words);
}

__attribute__((visibility("default"))) int main(int argc, char** argv) {
    char words[4000] = "";
    size_t length = 0;
    for (int at = 1; at < argc; ++at) {
        length += (size_t)snprintf(words + length, sizeof words - length, "%s ", argv[at]);
        REQUIRE(length < sizeof words, "there are too many words");
    }
    run_job(words);
    return EXIT_SUCCESS;
}
