/* What the properties of collectives and of reductions share: communicators, and a call's forms. */
#ifndef MLC_TEST_COLLECTIVE_H
#define MLC_TEST_COLLECTIVE_H

#include "requests.h"

enum { MOST_PEERS = 8 };

/* Ranks of `world`, or MPI_PROC_NULL, in the order of a collective's blocks. */
typedef struct {
    int count, ranks[MOST_PEERS];
} peers_t;

typedef struct {
    const char* name;
    MPI_Comm comm;
    peers_t sources, destinations;
    bool is_inter; /* between the even ranks and the odd */
} group_t;

const group_t* whole_group(void);
const group_t* draw_group(void);
const group_t* draw_neighbourhood(void);

/* This rank's part in a call whose root is a rank of `world`. */
typedef struct {
    int argument;
    bool is_root, is_leaf; /* only the root of an intracommunicator is both */
} role_t;
role_t role_in(const group_t* group, int root);

typedef struct {
    form_t form;
    int starts;
} manner_t;
manner_t draw_manner(bool may_restart);

/* Makes the call, to its end, and checks all areas. `tidy` may be null; it
 * runs before each check, which then comes only after the call has completed. */
typedef void post_t(const void* call, form_t form, MPI_Request* request);
void run_collective(manner_t manner, post_t* post, const void* call,
                    void (*tidy)(const void* call));

#if IS_OPEN_MPI_4
#include <mpi-ext.h>
#define MAKE_PERSISTENT(name, ...) MPIX_##name##_init(__VA_ARGS__)
#else
#define MAKE_PERSISTENT(name, ...) EITHER(MPI_##name##_init, __VA_ARGS__)
#endif

/* Defines post_NAME, whose arguments may use `const call_t* c`. */
#define DEFINE_POST(name, non_blocking_name, ...)                                       \
    static void post_##name(const void* call, form_t form, MPI_Request* request) {      \
        const call_t* c = call;                                                         \
        if (form == BLOCKING) EITHER(MPI_##name, __VA_ARGS__, c->group->comm);          \
        if (form == NON_BLOCKING) {                                                     \
            EITHER(MPI_##non_blocking_name, __VA_ARGS__, c->group->comm, request);      \
        }                                                                               \
        if (form == PERSISTENT) {                                                       \
            MAKE_PERSISTENT(name, __VA_ARGS__, c->group->comm, MPI_INFO_NULL, request); \
        }                                                                               \
    }

/* For an argument that means nothing on this rank: reading it would crash. */
#define WILD ((void*)64)

#endif
