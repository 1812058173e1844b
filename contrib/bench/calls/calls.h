/* What the parts of the benchmark `calls` share. main.c says how to run it. */
#ifndef MLC_BENCH_CALLS_H
#define MLC_BENCH_CALLS_H

#include "../support/buffers.h"
#include "kernels.h"

/* The program's own call, or hand-written code with staging on the GPU or in pinned memory. */
typedef enum { PLAIN, DEVICE, PINNED, WAYS } way_t;

/* Whose data arrives in piece number N. */
typedef enum {
    FROM_PEER,  /* the peer's piece N */
    ONE_WAY,    /* the same, on rank 1 alone */
    FROM_SELF,  /* this rank's piece N */
    LOCAL,      /* the same, on rank 0 alone */
    GATHERED,   /* rank N's first piece, on rank 0 alone */
    FROM_ALL,   /* rank N's first piece */
    TRANSPOSED, /* rank N's piece for this rank */
    /* The rest are sums of floats, which take any number of ranks. */
    SUMMED,          /* every rank's piece */
    SUMMED_IN_PLACE, /* the same, in one buffer */
    SUMMED_AT_ROOT,  /* the same, on rank 0 alone */
    SUMMED_IN_PARTS, /* every rank's piece for this rank, in the first piece */
    SUMMED_LOCALLY   /* rank 0's piece and what its receiving buffer held, on rank 0 alone */
} source_t;

typedef struct {
    const char* name;
    void (*call)(void);
    source_t source;
    int legs; /* a call's time is divided by this */
    int ways; /* a bit for each way by hand */
} family_t;

/* A piece as the MPI gets it. calls.py has this structure too. */
typedef struct {
    char* data;
    int count;
    MPI_Fint type;
} foreign_view_t;

typedef struct {
    char* data;
    int count;
    MPI_Datatype type;
} view_t;

/* The case that is being timed. */
typedef struct {
    const char* name;
    const family_t* family;
    way_t way;
    layout_t layout;
    piece_t* pieces;
    MPI_Datatype* types[2]; /* of each piece, OUT and IN; null if the pieces are plain bytes */
    bool whole_grid;        /* the types count from the buffer's start, not from the piece's */
    char* buffers[2];
    uint32_t seed;
    double untimed; /* the seconds of this burst that its calls do not count */
} case_t;
extern case_t current;
extern int ranks;

/* Another language's calls and allocator, in place of those here. */
typedef struct {
    void (*call)(const char* name, int way, int pieces);
    char* (*allocate)(const char* memory, size_t size);
    void (*end_case)(void);
} binding_t;
extern binding_t binding;

static inline bool is_idle(void) {
    const source_t source = current.family->source;
    return rank != 0 && (source == LOCAL || source == SUMMED_LOCALLY);
}

static inline void* zeroed(size_t count, size_t size) {
    void* data = calloc(count, size);
    require(data != NULL, "calloc");
    return data;
}

/* families.c */
const family_t* family_named(const char* name);
void end_family(void);

/* shapes.c */
void begin_shape(const char* name, size_t bytes, int pieces);
void end_shape(void);

/* memory.c */
bool is_on_cpu(const char* memory);
void begin_memory(const char* name, bool send_first);
void end_memory(void);
void write_buffers(void);
void synchronize(void);
char* staging(way_t way, side_t side);
view_t view(side_t side, int piece);
foreign_view_t foreign_view(side_t side, int piece);

/* What goes around a call: the program's own work on the buffers, and by hand the packing. */
void before_send(void);
void before_receive(void);
void after_receive(void);
void copy_by_hand(void);

#endif
