/* The property of reductions and scans. */
#include "../property/collective.h"
#include "../property/operations.h"

typedef struct {
    const group_t* group;
    void *out, *in;
    int count;
    const void* counts;
    MPI_Datatype type;
    MPI_Op op;
    int root;
    int results, inputs; /* in elements */
} call_t;

#define BUFFERS c->out, c->in
DEFINE_POST(Reduce, Ireduce, BUFFERS, c->count, c->type, c->op, c->root)
DEFINE_POST(Allreduce, Iallreduce, BUFFERS, c->count, c->type, c->op)
DEFINE_POST(Reduce_scatter_block, Ireduce_scatter_block, BUFFERS, c->count, c->type, c->op)
DEFINE_POST(Reduce_scatter, Ireduce_scatter, BUFFERS, c->counts, c->type, c->op)
DEFINE_POST(Scan, Iscan, BUFFERS, c->count, c->type, c->op)
DEFINE_POST(Exscan, Iexscan, BUFFERS, c->count, c->type, c->op)

typedef enum { AT_ROOT, AT_ALL, EQUAL_PARTS, COUNTED_PARTS, PREFIXES } result_t;

#define NAMED(name) #name, post_##name
static const struct {
    const char* name;
    post_t* post;
    result_t result;
} reductions[] = {
    {NAMED(Reduce), AT_ROOT},
    {NAMED(Allreduce), AT_ALL},
    {NAMED(Reduce_scatter_block), EQUAL_PARTS},
    {NAMED(Reduce_scatter), COUNTED_PARTS},
    {NAMED(Scan), PREFIXES},
    {NAMED(Exscan), PREFIXES},
};

/* A program's own operator runs on the CPU, and knows the layout of its type. */
static _Thread_local MPI_Datatype operator_type;

static uint32_t* packed(const char* buffer, int count, int size) {
    int position = 0;
    uint32_t* words = (uint32_t*)allocate(HOST, (size_t)size).data;
    (void)*(const volatile char*)(buffer + span_of(operator_type, count).first);
    MPI_Pack(buffer, count, operator_type, words, size, &position, MPI_COMM_SELF);
    return words;
}

/* It is associative, and does not commute: the upper half is the left's, and the lower a sum. */
static void combine(void* left, void* right, int* count, MPI_Datatype* type) {
    REQUIRE(*type == operator_type, "the operator was given another type");
    int size = 0, position = 0;
    MPI_Type_size(*type, &size);
    size *= *count;
    if (size == 0) return;
    uint32_t *lefts = packed(left, *count, size), *rights = packed(right, *count, size);
    for (int at = 0; at < size / 4; ++at) {
        rights[at] = (lefts[at] & 0xffff0000) | ((lefts[at] + rights[at]) & 0xffff);
    }
    MPI_Unpack(rights, size, &position, right, *count, *type, MPI_COMM_SELF);
    free(lefts);
    free(rights);
}

static void free_operator(void* op) { MPI_Op_free(op); }

/* Predefined operators take only predefined types. */
static shape_t* draw_operation_and_shape(operation_t* operation, bool is_plain) {
    if (!one_in(shared, 3)) {
        *operation = draw_operation();
        return plain_shape(draw_signature_of(operation->unit, 256 * KIB));
    }
    MPI_Op* op = scratch(sizeof(MPI_Op));
    MPI_Op_create(combine, false, op);
    at_end(free_operator, op);
    describe(" an operator of its own,");
    *operation = (operation_t){*op, UNIT(MPI_UINT32_T, 4, ANY_BYTES)};
    signature_t signature = draw_signature_of(operation->unit, 128 * KIB);
    if (signature.units == 0) signature.units = 1;
    shape_t* shape = is_plain ? plain_shape(signature) : draw_shape(shared, signature);
    operator_type = shape->type;
    return shape;
}

static void zero_the_rest(char* buffer, void* argument) {
    const call_t* call = argument;
    const int rest = call->inputs - call->results;
    int size = 0, position = 0;
    MPI_Type_size(call->type, &size);
    MPI_Unpack(scratch((size_t)size * (size_t)rest), size * rest, &position,
               buffer + call->results * extent_of(call->type), rest, call->type, MPI_COMM_SELF);
}

/* In place, the input that lies beyond a rank's part of the result is left undefined. */
static void forget_the_rest(const void* call) {
    edit_area(0, ((const call_t*)call)->in, zero_the_rest, (void*)call);
}

static void draw_parts(call_t* call, bool are_equal) {
    int* counts = scratch(sizeof(int[MOST_RANKS]));
    call->inputs = 0;
    for (int at = 0; at < ranks; ++at) {
        call->inputs += counts[at] = call->count * (are_equal ? 1 : below(shared, 3));
    }
    call->results = counts[rank];
    call->counts = as_counts(counts, ranks);
}

/* Both groups bring as many elements, and each shares the other's out among its own ranks. */
static void draw_parts_between_groups(call_t* call) {
    const int here = ranks - call->group->sources.count;
    int* counts = scratch(sizeof(int[MOST_RANKS]));
    call->inputs = 2 * call->count;
    call->results = call->count = counts[0] = counts[1] = call->inputs / here;
    call->counts = as_counts(counts, here);
}

PROPERTY(random_reductions) {
    const int choice = below(shared, COUNT_OF(reductions));
    const result_t result = reductions[choice].result;
    const bool is_scattered = result == EQUAL_PARTS || result == COUNTED_PARTS;
    describe(" %s", reductions[choice].name);
    const group_t* group = result == PREFIXES ? whole_group() : draw_group();
    const role_t role = role_in(group, below(shared, ranks));
    const bool sends = result != AT_ROOT || role.is_leaf;
    const bool receives = result != AT_ROOT || role.is_root;
    const bool in_place = one_in(shared, 3) && !group->is_inter && receives &&
                          !(STOCK_REDUCES_IN_PLACE_ONLY_AT_0 && result == AT_ROOT && rank != 0) &&
                          !(STOCK_REDUCE_SCATTER_OVERLAPS && result == COUNTED_PARTS);
    operation_t operation;
    shape_t* shape =
        draw_operation_and_shape(&operation, STOCK_REDUCE_SCATTER_NEEDS_NO_GAPS && is_scattered);
    describe(" root %d%s", role.argument, in_place ? ", in place" : "");

    call_t call = {group,       WILD,         WILD,          shape->count, NULL,
                   shape->type, operation.op, role.argument, shape->count, shape->count};
    if (is_scattered && group->is_inter) draw_parts_between_groups(&call);
    if (is_scattered && !group->is_inter) draw_parts(&call, result == EQUAL_PARTS);
    if (sends) call.out = lay_out(shape, call.inputs, operation.unit).address;
    if (in_place) {
        call.in = call.out;
        call.out = MPI_IN_PLACE;
    } else if (receives || one_in(own, 2)) {
        call.in = lay_out(shape, call.results, operation.unit).address;
    }
    const manner_t manner = draw_manner(!(STOCK_RESTARTS_FEW_COLLECTIVES && group->is_inter));
    run_collective(manner, reductions[choice].post, &call,
                   in_place && is_scattered ? forget_the_rest : NULL);
}

PROPERTY(random_local_reductions) {
    operation_t operation;
    shape_t* shape = draw_operation_and_shape(&operation, false);
    const operand_t left = lay_out(shape, shape->count, operation.unit);
    const operand_t right = lay_out(shape, shape->count, operation.unit);
    EITHER(MPI_Reduce_local, left.address, OPERAND(right), operation.op);
    check_all_areas();
}
