/* Usage: job WORD...
 *
 * Runs the scenarios that the words name, in their order. Rank 0 prints "passed WORD" once every
 * rank has come through one. */
#include "job.h"

#include <pthread.h>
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

void fail(const char* format, ...) {
    char message[500];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fprintf(stderr, "rank %d failed %s%s%s: %s\n", rank, current_word, *current_kind ? " in " : "",
            current_kind, message);
    _exit(EXIT_FAILURE);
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
        alarm(SECONDS_FOR_A_STEP);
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
    alarm(SECONDS_FOR_A_STEP);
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
