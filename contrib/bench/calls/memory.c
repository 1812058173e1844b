/* A case's buffers, the program's own work on them, and the hand-written staging. */
#include "calls.h"

enum { WARM_UP_CALLS = 20, WARM_UP_BYTES = 64 << 10 };

typedef enum { KEEP, TOUCH, RENEW } habit_t; /* what the program does for each message */

typedef struct {
    const char* name;
    kind_t kind;
    habit_t habit;
    bool on_cpu;
} memory_t;

static const memory_t memories[] = {
    {"malloc", MALLOC, KEEP, false},    {"exact", MALLOC, KEEP, false},
    {"pool", ASYNC, KEEP, false},       {"vmm", VMM, KEEP, false},
    {"managed", MANAGED, TOUCH, false}, {"managed-cpu", MANAGED, TOUCH, true},
    {"host", HOST, KEEP, true},         {"new-malloc", MALLOC, RENEW, false},
    {"new-pool", ASYNC, RENEW, false},  {"new-vmm", VMM, RENEW, false},
};

static const memory_t* memory;
static bool warms_up;
static buffer_t owned[2];
static buffer_t kept[WAYS][2]; /* PLAIN's are the program's long-lived cudaMalloc buffers */

void synchronize(void) { CUDA(cudaStreamSynchronize(NULL)); }

/* Both ranks come here together. An outgrown buffer is not freed: that would make cudaMalloc memory
 * look short-lived, and stock MVAPICH would send its successor by a stale handle. */
static char* long_lived(way_t way, side_t side, size_t size) {
    buffer_t* buffer = &kept[way][side];
    if (buffer->size >= size) return buffer->data;
    *buffer = allocate_buffer(way == PINNED ? PAGE_LOCKED : MALLOC, (size / CHUNK + 1) * CHUNK);
    for (int call = 0; warms_up && way != PINNED && call < WARM_UP_CALLS / 2; ++call) {
        round_trip(buffer->data, WARM_UP_BYTES, 0);
    }
    return buffer->data;
}

char* staging(way_t way, side_t side) { return long_lived(way, side, current.layout.span[PACKED]); }

static const memory_t* memory_named(const char* name) {
    const memory_t *found = memories, *end = memories + sizeof memories / sizeof *memories;
    while (found < end && strcmp(name, found->name) != 0) ++found;
    require(found < end, "there is no such memory");
    return found;
}

bool is_on_cpu(const char* name) { return memory_named(name)->on_cpu; }

static void renew(side_t side) {
    if (owned[side].data) free_buffer(owned[side]);
    owned[side] = allocate_buffer(memory->kind, current.layout.span[side]);
    current.buffers[side] = owned[side].data;
}

void begin_memory(const char* name, bool send_first) {
    memory = memory_named(name);
    warms_up = send_first;
    const size_t size = current.layout.span[OUT];
    require(memory->kind != MANAGED || size <= 64 * MIB, "too much managed memory");
    require(!current.types[OUT] || (memory->habit != RENEW && !memory->on_cpu),
            "this memory takes only contiguous shapes");
    for (side_t side = OUT; side <= IN; ++side) {
        if (binding.allocate) {
            current.buffers[side] = binding.allocate(name, size);
        } else if (strcmp(name, "exact") == 0) {
            /* It is never freed, for the reasons of long_lived(). */
            current.buffers[side] = allocate_buffer(MALLOC, size).data;
        } else if (memory->kind == MALLOC && memory->habit == KEEP) {
            current.buffers[side] = long_lived(PLAIN, side, size);
        } else {
            renew(side);
        }
    }
    if (current.family->source == SUMMED_IN_PLACE) current.buffers[OUT] = current.buffers[IN];
    write_buffers();
}

void end_memory(void) {
    for (side_t side = OUT; side <= IN; ++side) {
        if (owned[side].data) free_buffer(owned[side]);
        owned[side].data = NULL;
    }
    synchronize();
}

/* New memory is written from a long-lived buffer. */
static char* original(void) {
    return memory->habit == RENEW ? long_lived(PLAIN, OUT, current.layout.span[OUT])
                                  : current.buffers[OUT];
}

void write_buffers(void) {
    write_blanks(&current.layout, current.buffers[IN]);
    write_pattern(&current.layout, original(), ++current.seed, rank);
    if (current.family->source == SUMMED_LOCALLY && rank == 0) {
        write_pattern(&current.layout, current.buffers[IN], current.seed, 1);
    }
    synchronize();
}

view_t view(side_t side, int piece) {
    const piece_t* found = &current.pieces[piece];
    const int bytes = (int)(found->block * found->blocks);
    if (current.way != PLAIN) {
        return (view_t){staging(current.way, side) + found->start[PACKED], bytes, MPI_BYTE};
    }
    char* data = current.buffers[side] + (current.whole_grid ? 0 : found->start[side]);
    if (current.types[side]) return (view_t){data, 1, current.types[side][piece]};
    return (view_t){data, bytes, MPI_BYTE};
}

foreign_view_t foreign_view(side_t side, int piece) {
    const view_t found = view(side, piece);
    return (foreign_view_t){found.data, found.count, MPI_Type_c2f(found.type)};
}

static void move(int pieces, char* to, side_t to_side, const char* from, side_t from_side) {
    if (current.types[OUT]) {
        move_pieces(&current.layout, pieces, to, to_side, from, from_side);
        return;
    }
    const size_t size = (size_t)pieces * current.layout.largest;
    to += current.pieces->start[to_side];
    from += current.pieces->start[from_side];
    if (current.way == PINNED && from_side == PACKED) {
        copy_from_pinned(to, from, size);
    } else {
        CUDA(cudaMemcpyAsync(to, from, size, cudaMemcpyDefault, NULL));
    }
}

static void finish_work(void) {
    if (current.way != PLAIN || (memory->habit != KEEP && !memory->on_cpu)) synchronize();
}

void before_send(void) {
    if (memory->habit == TOUCH) touch(&current.layout, current.buffers[OUT]);
    if (memory->habit == RENEW) {
        renew(OUT);
        CUDA(cudaMemcpyAsync(current.buffers[OUT], original(), current.layout.span[OUT],
                             cudaMemcpyDefault, NULL));
    }
    if (current.way != PLAIN) {
        const source_t source = current.family->source;
        const int pieces = source == GATHERED || source == FROM_ALL ? 1 : current.layout.count;
        move(pieces, staging(current.way, OUT), PACKED, current.buffers[OUT], OUT);
    }
    finish_work();
}

void before_receive(void) {
    if (memory->habit != RENEW) return;
    renew(IN);
    synchronize();
}

void after_receive(void) {
    if (current.way != PLAIN) {
        /* What was packed on this rank has not left its staging. */
        const side_t side = current.family->source == LOCAL ? OUT : IN;
        move(current.layout.count, current.buffers[IN], IN, staging(current.way, side), PACKED);
    }
    if (memory->habit == TOUCH) touch(&current.layout, current.buffers[IN]);
    finish_work();
}

void copy_by_hand(void) {
    move(current.layout.count, current.buffers[IN], IN, current.buffers[OUT], OUT);
    synchronize();
}
