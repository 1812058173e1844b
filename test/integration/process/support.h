/* What the programs here share: the driver, a copy of memlocus, and checks of one by the other. */
#ifndef MLC_PROCESS_KIT_H
#define MLC_PROCESS_KIT_H

#include <memlocus.h>
#include <pthread.h>
#include <stdbool.h>

#include "sim/control.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define LOAD(variable) __atomic_load_n(&(variable), __ATOMIC_SEQ_CST)
#define ADD(variable, amount) __atomic_add_fetch(&(variable), amount, __ATOMIC_SEQ_CST)

/* Ends the process with status 1 unless the condition holds. */
#define REQUIRE(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))
__attribute__((noreturn)) void fail(const char* file, int line, const char* condition);

/* Runs the case that the first argument names, with the arguments after it. */
struct scenario {
    const char* name;
    void (*run)(char** arguments);
};
int run_scenario(const struct scenario* scenarios, size_t count, char** argv);

pthread_t start_thread(void* (*body)(void*), void* argument);
void* open_library(const char* path);
void* symbol(void* library, const char* name);

/* ---- The driver, found as the CUDA runtime finds it -------------------------------------------
 */

extern void* driver;

/* Calls an entry by name. The arguments must have the types of its parameters. */
#define CU(name, ...) ((int (*)())symbol(driver, #name))(__VA_ARGS__)

/* A control of the simulated driver; null on a real one. */
#define SIM(control) MLC_SIM_FIND(driver, mlc_sim_##control)

void open_driver(void);
void use_driver(void* library); /* in its place, one that is open already */
void start_cuda(void);          /* opens it too, and makes the primary context current */
void enter_context(void);

enum way { PLAIN, MANAGED, PINNED, POOLED, LARGE, WAYS };

struct buffer {
    char* base;
    size_t length;
    enum way way;
};

struct buffer allocate(enum way way);
void release(struct buffer buffer);
mlc_kind_t kind_of(struct buffer buffer);

/* ---- A copy of memlocus -----------------------------------------------------------------------
 */

struct copy {
    __typeof__(&mlc_init) init;
    __typeof__(&mlc_kind) kind;
    __typeof__(&mlc_query) query;
    __typeof__(&mlc_subscribe) subscribe;
    __typeof__(&mlc_state_get) state_get;
};

extern const struct copy linked;
struct copy copy_in(void* library);

mlc_state_t state_of(const struct copy* copy);
bool is_in_mode(const struct copy* copy, const char* mode);
void print_state(const struct copy* copy); /* "MODE: REASON" */

void check_live(const struct copy* copy, struct buffer buffer);
void check_host(const struct copy* copy);

/* Allocates, checks and frees a buffer of each way. No other thread may be allocating. */
void check_every_way(const struct copy* copy);

struct tally {
    int allocations;
    int frees;
};
void count_events(const struct copy* copy, struct tally* tally);

#endif
