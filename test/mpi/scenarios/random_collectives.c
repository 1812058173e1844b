/* The property of the collectives that only move data. */
#include "../property/collective.h"

/* One buffer's arguments. Each call takes those that it needs. */
typedef struct {
    void* address;
    int count;
    MPI_Datatype type;
    const void *counts, *displacements;
    const MPI_Datatype* types;
} side_t;

typedef struct {
    const group_t* group;
    side_t out, in;
    int root;
} call_t;

#define PLAIN(side) c->side.address, c->side.count, c->side.type
#define V(side) c->side.address, c->side.counts, c->side.displacements, c->side.type
#define W(side) c->side.address, c->side.counts, c->side.displacements, c->side.types

DEFINE_POST(Bcast, Ibcast, PLAIN(in), c->root)
DEFINE_POST(Gather, Igather, PLAIN(out), PLAIN(in), c->root)
DEFINE_POST(Gatherv, Igatherv, PLAIN(out), V(in), c->root)
DEFINE_POST(Scatter, Iscatter, PLAIN(out), PLAIN(in), c->root)
DEFINE_POST(Scatterv, Iscatterv, V(out), PLAIN(in), c->root)
DEFINE_POST(Allgather, Iallgather, PLAIN(out), PLAIN(in))
DEFINE_POST(Allgatherv, Iallgatherv, PLAIN(out), V(in))
DEFINE_POST(Alltoall, Ialltoall, PLAIN(out), PLAIN(in))
DEFINE_POST(Alltoallv, Ialltoallv, V(out), V(in))
DEFINE_POST(Alltoallw, Ialltoallw, W(out), W(in))
DEFINE_POST(Neighbor_allgather, Ineighbor_allgather, PLAIN(out), PLAIN(in))
DEFINE_POST(Neighbor_allgatherv, Ineighbor_allgatherv, PLAIN(out), V(in))
DEFINE_POST(Neighbor_alltoall, Ineighbor_alltoall, PLAIN(out), PLAIN(in))
DEFINE_POST(Neighbor_alltoallv, Ineighbor_alltoallv, V(out), V(in))
DEFINE_POST(Neighbor_alltoallw, Ineighbor_alltoallw, W(out), W(in))

/* A buffer has one block, or one for each peer: all equal, with own counts, or with own types. */
typedef enum { NONE, ONE, EQUAL, COUNTED, TYPED } blocks_t;
typedef enum { TO_ROOT, FROM_ROOT, AMONG_ALL, AMONG_NEIGHBOURS } flow_t;

typedef struct {
    const char* name;
    post_t* post;
    flow_t flow;
    blocks_t out, in;
} collective_t;

#define NAMED(name) #name, post_##name
static const collective_t collectives[] = {
    {NAMED(Bcast), FROM_ROOT, NONE, ONE},
    {NAMED(Gather), TO_ROOT, ONE, EQUAL},
    {NAMED(Gatherv), TO_ROOT, ONE, COUNTED},
    {NAMED(Scatter), FROM_ROOT, EQUAL, ONE},
    {NAMED(Scatterv), FROM_ROOT, COUNTED, ONE},
    {NAMED(Allgather), AMONG_ALL, ONE, EQUAL},
    {NAMED(Allgatherv), AMONG_ALL, ONE, COUNTED},
    {NAMED(Alltoall), AMONG_ALL, EQUAL, EQUAL},
    {NAMED(Alltoallv), AMONG_ALL, COUNTED, COUNTED},
    {NAMED(Alltoallw), AMONG_ALL, TYPED, TYPED},
    {NAMED(Neighbor_allgather), AMONG_NEIGHBOURS, ONE, EQUAL},
    {NAMED(Neighbor_allgatherv), AMONG_NEIGHBOURS, ONE, COUNTED},
    {NAMED(Neighbor_alltoall), AMONG_NEIGHBOURS, EQUAL, EQUAL},
    {NAMED(Neighbor_alltoallv), AMONG_NEIGHBOURS, COUNTED, COUNTED},
    {NAMED(Neighbor_alltoallw), AMONG_NEIGHBOURS, TYPED, TYPED},
};

static bool varies(const collective_t* collective) {
    return collective->out >= COUNTED || collective->in >= COUNTED;
}

/* What all ranks agree on. Each block holds the signature a few times, or not at all. */
typedef struct {
    const collective_t* collective;
    signature_t signature;
    int times[MOST_RANKS][MOST_RANKS];
    shape_t* common_shape; /* if each buffer may not have its own */
    bool one_area;
} plan_t;

static plan_t draw_plan(const collective_t* collective, const group_t* group, bool in_place) {
    plan_t plan = {.collective = collective, .signature = draw_signature(128 * KIB)};
    for (int from = 0; from < ranks; ++from) {
        for (int to = 0; to < ranks; ++to) {
            int times = varies(collective) ? below(shared, 3) : 1;
            if (collective->out == ONE) {
                if (to > 0) times = plan.times[from][0];
            } else if (collective->in == ONE) {
                if (from > 0) times = plan.times[0][to];
            } else if (in_place && to < from) {
                times = plan.times[to][from];
            }
            plan.times[from][to] = times;
        }
    }
    if (stock_lacks_kernels() && size_of(plan.signature) > 16 * (int)KIB) {
        if (collective->in == TYPED) plan.signature.units /= 8;
        if (collective->in != TYPED) plan.common_shape = plain_shape(plan.signature);
    } else if ((STOCK_ALLGATHERV_NEEDS_ONE_TYPE && collective->post == post_Allgatherv) ||
               (STOCK_MIXES_TYPES_BETWEEN_GROUPS && group->is_inter && varies(collective))) {
        plan.common_shape = draw_shape(shared, plan.signature);
    }
    plan.one_area = STOCK_COPIES_WHOLE_EXTENTS &&
                    (in_place || group->is_inter || (ranks > 2 && !varies(collective)));
    return plan;
}

/* With room for so many blocks of the signature. */
static operand_t draw_blocks(const plan_t* plan, int room) {
    shape_t* shape = plan->common_shape;
    if (room == 0) room = 1;
    if (!shape && plan->one_area) shape = draw_shape(own, plan->signature);
    if (!shape) return draw_operand_times(plan->signature, room);
    return lay_out(shape, room * shape->count, plan->signature.unit);
}

/* The blocks lie in any order, with gaps, and on both sides of the buffer's address. */
static side_t draw_counted(const plan_t* plan, const int* times, int peers) {
    int *counts = scratch(sizeof(int[MOST_PEERS])), *starts = scratch(sizeof(int[MOST_PEERS]));
    int order[MOST_PEERS], end = 0;
    draw_order(own, order, peers);
    for (int at = 0; at < peers; ++at) {
        starts[order[at]] = end + one_in(own, 3);
        end = starts[order[at]] + times[order[at]];
    }
    const operand_t operand = draw_blocks(plan, end);
    const int count = operand.shape->count,
              shift = operand.address && end > 1 && one_in(own, 4) ? count : 0;
    for (int at = 0; at < peers; ++at) {
        counts[at] = times[at] * count;
        starts[at] = starts[at] * count - shift;
        describe(" %d at %d", counts[at], starts[at]);
    }
    return (side_t){.address = operand.address + shift * extent_of(operand.shape->type),
                    .type = operand.shape->type,
                    .counts = as_counts(counts, peers),
                    .displacements = as_counts(starts, peers)};
}

/* The blocks share an area, or each has its own. */
static side_t draw_typed(const plan_t* plan, const int* times, int peers) {
    const signature_t signature = plan->signature;
    const bool wide_offsets = large_counts || plan->collective->flow == AMONG_NEIGHBOURS;
    int *counts = scratch(sizeof(int[MOST_PEERS])), *offsets = scratch(sizeof(int[MOST_PEERS]));
    MPI_Aint* wide = scratch(sizeof(MPI_Aint[MOST_PEERS]));
    MPI_Datatype* types = scratch(sizeof(MPI_Datatype[MOST_PEERS]));
    const bool apart =
        one_in(own, 3) && !plan->one_area && !stock_crashes_at_bottom(size_of(signature));
    MPI_Aint end = 0;
    for (int at = 0; at < peers; ++at) {
        const signature_t block = with_units(signature, signature.units * times[at]);
        const shape_t* shape =
            apart ? from_bottom(draw_operand(block)).shape : draw_shape(own, block);
        counts[at] = shape->count;
        types[at] = shape->type;
        if (apart) continue;
        const span_t span = span_of(shape->type, shape->count);
        offsets[at] = (int)(wide[at] = end - span.first);
        end += (span.size / 16 + 1) * 16;
    }
    return (side_t){.address = apart ? MPI_BOTTOM : new_area((size_t)end, 0, 16, ANY_BYTES),
                    .counts = as_counts(counts, peers),
                    .displacements = wide_offsets ? (void*)wide : offsets,
                    .types = types};
}

static side_t draw_side(const plan_t* plan, const group_t* group, bool sends) {
    const blocks_t blocks = sends ? plan->collective->out : plan->collective->in;
    const peers_t* peers = sends ? &group->destinations : &group->sources;
    int times[MOST_PEERS];
    for (int at = 0; at < peers->count; ++at) {
        const int peer = peers->ranks[at];
        times[at] = peer == MPI_PROC_NULL ? 1
                    : sends               ? plan->times[rank][peer]
                                          : plan->times[peer][rank];
    }
    describe(sends ? "\n  out:" : "\n  in:");
    if (blocks == COUNTED) return draw_counted(plan, times, peers->count);
    if (blocks == TYPED) return draw_typed(plan, times, peers->count);
    const int own_times = plan->times[rank][rank];
    const operand_t operand = draw_blocks(plan, blocks == ONE ? own_times : peers->count);
    return (side_t){
        .address = operand.address, own_times * operand.shape->count, operand.shape->type};
}

static side_t insignificant(void* address) {
    return (side_t){address, 1000, MPI_DATATYPE_NULL, WILD, WILD, WILD};
}

static bool gathers_or_scatters(const collective_t* collective) {
    return collective->flow <= FROM_ROOT && collective->out != NONE;
}

static const group_t* draw_group_for(const collective_t* collective) {
    if (collective->flow == AMONG_NEIGHBOURS) return draw_neighbourhood();
    const bool would_hang = STOCK_SCATTER_HANGS_BETWEEN_GROUPS && ranks > 2 &&
                            gathers_or_scatters(collective) && !varies(collective);
    return would_hang ? whole_group() : draw_group();
}

PROPERTY(random_collectives) {
    const collective_t* collective = &ONE_OF(shared, collectives);
    const flow_t flow = collective->flow;
    describe(" %s", collective->name);
    const group_t* group = draw_group_for(collective);
    const role_t role = role_in(group, below(shared, ranks));
    const bool is_rooted = gathers_or_scatters(collective);
    manner_t manner =
        draw_manner(!(STOCK_RESTARTS_FEW_COLLECTIVES && (is_rooted || group->is_inter)));
    const bool in_place =
        one_in(shared, 3) && !group->is_inter && (is_rooted ? role.is_root : flow == AMONG_ALL);
    if (STOCK_GATHER_INIT_READS_AT_ONCE && (collective->post == post_Gather || group->is_inter) &&
        manner.form == PERSISTENT) {
        manner = (manner_t){NON_BLOCKING, 1};
    }
    if (STOCK_IALLTOALLW_IS_FRAIL && collective->in == TYPED && (in_place || group->is_inter)) {
        manner = (manner_t){BLOCKING, 1};
    }
    if (STOCK_IALLTOALLV_RACES_IN_PLACE && collective->post == post_Alltoallv && in_place &&
        ranks > 2) {
        manner = (manner_t){BLOCKING, 1};
    }
    if (STOCK_NEIGHBOR_ALLTOALLW_NEEDS_LARGE_COUNTS &&
        collective->post == post_Neighbor_alltoallw) {
        large_counts = true;
    }
    const plan_t plan = draw_plan(collective, group, in_place);
    describe(" root %d%s", role.argument, in_place ? ", in place" : "");

    bool sends = flow == TO_ROOT ? role.is_leaf : flow != FROM_ROOT || role.is_root;
    bool receives = flow == FROM_ROOT ? role.is_leaf : flow != TO_ROOT || role.is_root;
    call_t call = {group, insignificant(WILD), insignificant(WILD), role.argument};
    if (collective->out == NONE) {
        sends = false;
        receives = true;
    } else if (in_place && flow == FROM_ROOT) {
        call.in = insignificant(MPI_IN_PLACE);
        receives = false;
    } else if (in_place) {
        call.out = insignificant(MPI_IN_PLACE);
        sends = false;
    }
    if (sends) call.out = draw_side(&plan, group, true);
    if (receives) call.in = draw_side(&plan, group, false);
    run_collective(manner, collective->post, &call, NULL);
}
