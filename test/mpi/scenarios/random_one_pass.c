/* Long blocking reductions with every predefined operator and type, on any number of ranks. Each
 * comes out as it does on host memory, and changes nothing else. */
#include <stdio.h>

#include "../harness/job.h"
#include "../property/random.h"

enum { MARGIN = 64, LONGEST = 3 << 20, ALL_RANKS = 16 };

typedef enum { C_INTEGER, INTEGER, REAL, COMPLEX, LOGICAL, BYTE } family_t;

typedef struct {
    const char* name;
    MPI_Datatype handle;
    family_t family;
} type_t;

#define TYPE(name, family) \
    { #name, MPI_##name, family }
static const type_t types[] = {
    TYPE(SIGNED_CHAR, C_INTEGER),
    TYPE(SHORT, C_INTEGER),
    TYPE(INT, C_INTEGER),
    TYPE(LONG, C_INTEGER),
    TYPE(LONG_LONG, C_INTEGER),
    TYPE(UNSIGNED_CHAR, C_INTEGER),
    TYPE(UNSIGNED_SHORT, C_INTEGER),
    TYPE(UNSIGNED, C_INTEGER),
    TYPE(UNSIGNED_LONG, C_INTEGER),
    TYPE(UNSIGNED_LONG_LONG, C_INTEGER),
    TYPE(INT8_T, C_INTEGER),
    TYPE(INT16_T, C_INTEGER),
    TYPE(INT32_T, C_INTEGER),
    TYPE(INT64_T, C_INTEGER),
    TYPE(UINT8_T, C_INTEGER),
    TYPE(UINT16_T, C_INTEGER),
    TYPE(UINT32_T, C_INTEGER),
    TYPE(UINT64_T, C_INTEGER),
    TYPE(INTEGER, INTEGER),
    TYPE(INTEGER1, INTEGER),
    TYPE(INTEGER2, INTEGER),
    TYPE(INTEGER4, INTEGER),
    TYPE(INTEGER8, INTEGER),
    TYPE(AINT, INTEGER),
    TYPE(OFFSET, INTEGER),
    TYPE(COUNT, INTEGER),
    TYPE(FLOAT, REAL),
    TYPE(DOUBLE, REAL),
    TYPE(REAL, REAL),
    TYPE(REAL4, REAL),
    TYPE(REAL8, REAL),
    TYPE(DOUBLE_PRECISION, REAL),
    TYPE(C_FLOAT_COMPLEX, COMPLEX),
    TYPE(C_DOUBLE_COMPLEX, COMPLEX),
    TYPE(CXX_FLOAT_COMPLEX, COMPLEX),
    TYPE(CXX_DOUBLE_COMPLEX, COMPLEX),
    TYPE(COMPLEX, COMPLEX),
    TYPE(COMPLEX8, COMPLEX),
    TYPE(COMPLEX16, COMPLEX),
    TYPE(DOUBLE_COMPLEX, COMPLEX),
    TYPE(C_BOOL, LOGICAL),
    TYPE(CXX_BOOL, LOGICAL),
    TYPE(LOGICAL, LOGICAL),
    TYPE(BYTE, BYTE),
};

typedef struct {
    const char* name;
    MPI_Op handle;
    unsigned families;
} operator_t;

enum {
    ORDERED = 1 << C_INTEGER | 1 << INTEGER | 1 << REAL,
    NUMBERS = ORDERED | 1 << COMPLEX,
    TRUTHS = 1 << C_INTEGER | 1 << LOGICAL,
    BITS = 1 << C_INTEGER | 1 << INTEGER | 1 << BYTE
};
static const operator_t operators[] = {
    TYPE(SUM, NUMBERS), TYPE(PROD, NUMBERS), TYPE(MIN, ORDERED), TYPE(MAX, ORDERED),
    TYPE(LAND, TRUTHS), TYPE(LOR, TRUTHS),   TYPE(LXOR, TRUTHS), TYPE(BAND, BITS),
    TYPE(BOR, BITS),    TYPE(BXOR, BITS),
};

typedef enum { ALLREDUCE, REDUCE, BLOCKS, PARTS, LOCAL, CALLS } which_t;

typedef struct {
    which_t which;
    MPI_Comm group;
    type_t type;
    operator_t op;
    int size, count, counts[ALL_RANKS], root;
    int inputs, results; /* in elements, on this rank */
    bool in_place;
} call_t;

static random_t shared, own;

static void make(const call_t* c, const void* in, void* out) {
    if (c->in_place) in = MPI_IN_PLACE;
    switch (c->which) {
        case ALLREDUCE:
            MPI_Allreduce(in, out, c->count, c->type.handle, c->op.handle, c->group);
            break;
        case REDUCE:
            MPI_Reduce(in, out, c->count, c->type.handle, c->op.handle, c->root, c->group);
            break;
        case BLOCKS:
            MPI_Reduce_scatter_block(in, out, c->count, c->type.handle, c->op.handle, c->group);
            break;
        case PARTS:
            MPI_Reduce_scatter(in, out, c->counts, c->type.handle, c->op.handle, c->group);
            break;
        default: MPI_Reduce_local(in, out, c->count, c->type.handle, c->op.handle);
    }
}

/* Open MPI saturates short sums, and it and MPICH 4.0 order some types by the wrong sign. */
static bool stock_needs_small_numbers(const call_t* call) {
    const MPI_Datatype type = call->type.handle;
    const MPI_Op op = call->op.handle;
    if (op == MPI_SUM) return call->size <= 2;
    if (op != MPI_MIN && op != MPI_MAX) return false;
#ifdef MPICH_NUMVERSION
    if (MPICH_NUMVERSION < 40100000) return true;
#endif
    return type == MPI_UNSIGNED_LONG || type == MPI_OFFSET || type == MPI_COUNT;
}

/* Reals are small and whole, so that no order of the operands rounds. A product is never zero,
 * whose sign would show the order. */
static void draw_numbers(const call_t* call, char* bytes, size_t length) {
    const family_t family = call->type.family;
    const size_t width = (size_t)call->size / (family == COMPLEX ? 2 : 1);
    const bool is_truth = call->op.families == TRUTHS;
    for (size_t at = 0; at + width <= length; at += width) {
        uint64_t bits = next_bits(&own);
        const double real = (bits & 1 ? -1 : 1) * (double)(1 + (bits >> 1) % 3);
        if (family == LOGICAL || (is_truth && bits % 3 == 0))
            bits = family == LOGICAL && bits % 3 != 0;
        if (stock_needs_small_numbers(call)) bits %= 15;
        if (family == REAL || family == COMPLEX) {
            width == 4 ? memcpy(&bits, &(float){(float)real}, 4) : memcpy(&bits, &real, 8);
        }
        memcpy(bytes + at, &bits, width);
    }
}

/* A complex product may still have a part that is zero. */
static void drop_signs_of_zeros(const call_t* call, char* bytes, size_t length) {
    const size_t width = (size_t)call->size / 2;
    for (size_t at = 0; call->type.family == COMPLEX && at < length; at += width) {
        uint64_t bits = 0;
        memcpy(&bits, bytes + at, width);
        if (bits == (uint64_t)1 << (8 * width - 1)) memset(bytes + at, 0, width);
    }
}

static call_t draw_call(MPI_Comm group) {
    static const int lengths[] = {100, 20000, 70000, 300000, 300000, 1100000, LONGEST};
    call_t call = {.which = (which_t)below(&shared, CALLS), .group = group};
    int members = 0, place = 0;
    MPI_Comm_size(group, &members);
    MPI_Comm_rank(group, &place);
    call.op = ONE_OF(&shared, operators);
    do call.type = ONE_OF(&shared, types);
    while ((call.op.families >> call.type.family & 1) == 0);
    MPI_Type_size(call.type.handle, &call.size);
    const int most = ONE_OF(&shared, lengths) / call.size;
    call.inputs = call.results = call.count = between(&shared, most * 3 / 4, most);
    call.root = below(&shared, ranks) % members;
    call.in_place = one_in(&shared, 3) && call.which != LOCAL;
    if (call.which == REDUCE && place != call.root) {
        call.in_place = false;
        call.results = 0;
    }
    if (call.which == BLOCKS || call.which == PARTS) {
        call.count /= 2 * members;
        call.inputs = 0;
        for (int at = 0; at < ranks; ++at) {
            const int share = below(&shared, 3);
            call.counts[at] = call.count * (call.which == BLOCKS ? 1 : share);
            if (at < members) call.inputs += call.counts[at];
        }
        call.results = call.counts[place];
    }
    describe(" call %d, %s of %d %s on %d ranks, root %d%s;", call.which, call.op.name, call.count,
             call.type.name, members, call.root, call.in_place ? ", in place" : "");
    return call;
}

/* Two buffers that are used often enough to be read where they are. */
static buffer_t old_buffers[2];

typedef struct {
    buffer_t whole, used; /* the second has a margin at each end */
    char* before;
} area_t;

static area_t draw_area(const call_t* call, int index, int count, bool may_be_host) {
    static const kind_t kinds[] = {DEVICE, PITCHED, MANAGED, ASYNC, VMM};
    const size_t length = (size_t)count * (size_t)call->size + 2 * (size_t)MARGIN;
    const bool is_host = may_be_host && one_in(&own, 2);
    const kind_t kind = is_host ? (kind_t)below(&own, DEVICE) : ONE_OF(&own, kinds);
    const bool is_aligned =
        is_host || kind == MANAGED || !one_in(&own, 4); /* the CPU may read those */
    const size_t shift = (size_t)below(&own, 4) * (is_aligned ? (size_t)call->size : 1);
    area_t area = {
        !is_host && one_in(&own, 2) ? old_buffers[index] : allocate(kind, length + shift),
        {0},
        NULL};
    area.used = part_of(area.whole, shift, length);
    area.before = allocate(HOST, length).data;
    draw_numbers(call, area.before, length);
    store(area.used, area.before);
    describe(" %s%s + %zu;", area.whole.data == old_buffers[index].data ? "old " : "",
             name_of(area.whole.kind), shift);
    return area;
}

static void release_area(area_t area, int index) {
    if (area.whole.data != old_buffers[index].data) release(area.whole);
    free(area.before);
}

static void run_case(void) {
    MPI_Comm group = world;
    const int colours = between(&shared, 1, 2);
    if (one_in(&shared, 2)) MPI_Comm_split(world, rank % colours, below(&own, ranks), &group);
    const call_t call = draw_call(group);
    const bool may_be_host = one_in(&shared, 6);
    const area_t in = draw_area(&call, 0, call.inputs, may_be_host);
    const area_t out = draw_area(&call, 1, call.in_place ? call.inputs : call.results, may_be_host);
    const size_t length = (size_t)call.results * (size_t)call.size;

    /* Some MPIs fail in place on host memory, so the host's call is never in place. */
    call_t on_host = call;
    on_host.in_place = false;
    char* expected = memcpy(allocate(HOST, out.used.size).data, out.before, out.used.size);
    make(&on_host, (call.in_place ? out.before : in.before) + MARGIN, expected + MARGIN);
    make(&call, in.used.data + MARGIN, out.used.data + MARGIN);

    const buffer_t found = allocate(HOST, out.used.size);
    load(out.used, found.data);
    /* In place, the input beyond a rank's part of the result is left undefined. */
    memcpy(expected + MARGIN + length, found.data + MARGIN + length,
           out.used.size - 2 * (size_t)MARGIN - length);
    drop_signs_of_zeros(&call, expected + MARGIN, length);
    drop_signs_of_zeros(&call, found.data + MARGIN, length);
    expect_bytes(found, expected);
    expect_bytes(in.used, in.before);
    release(found);
    free(expected);
    release_area(in, 0);
    release_area(out, 1);
    if (group != world) MPI_Comm_free(&group);
}

/* random-one-pass:CASES,SEED */
SCENARIO(random_one_pass) {
    int cases = 0, first = 0;
    REQUIRE(sscanf(argument, "%d,%d", &cases, &first) == 2 && ranks <= ALL_RANKS,
            "it takes two numbers");
    for (int at = 0; at < 2; ++at) old_buffers[at] = allocate(DEVICE, LONGEST + KIB);
    for (int use = 0; use < 10; ++use)
        MPI_Reduce_local(old_buffers[0].data, old_buffers[1].data, 1, MPI_INT, MPI_BOR);
    describe_at_death();
    for (int seed = first; seed < first + cases; ++seed) {
        shared = seeded((uint64_t)seed, ALL_RANKS);
        own = seeded((uint64_t)seed, (uint64_t)rank);
        allow_more_time();
        describe("seed %d:", seed);
        run_case();
        forget_description();
    }
    for (int at = 0; at < 2; ++at) release(old_buffers[at]);
}
