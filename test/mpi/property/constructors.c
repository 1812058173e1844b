#include "constructors.h"

enum { MOST_BLOCKS = 24, MOST_DIMENSIONS = 3 };

/* What a constructor works on. It takes `units` apart, and `inner` is made for what is left. */
typedef struct {
    recipe_t recipe;
    random_t* random;
    int units;
    MPI_Datatype inner, made;
} work_t;

static void drop(recipe_t recipe, MPI_Datatype type) {
    if (type != recipe.unit.type && type != MPI_DATATYPE_NULL) MPI_Type_free(&type);
}

static int take_factor(work_t* work, int most) {
    const int factor = divisor_of(work->random, work->units, most);
    work->units /= factor;
    describe(" %d", factor);
    return factor;
}

static MPI_Datatype inner(work_t* work) {
    if (work->inner == MPI_DATATYPE_NULL) work->inner = construct(work->recipe, work->units);
    return work->inner;
}

static MPI_Aint draw_gap(work_t* work) {
    return (MPI_Aint)work->recipe.unit.alignment * below(work->random, 4);
}

static int sign_for(MPI_Aint stride) {
    return STOCK_MISREADS_STRIDE_MINUS_1 && stride == 1 ? 1 : -1;
}

static int draw_sign(work_t* work, MPI_Aint stride) {
    return one_in(work->random, 4) ? sign_for(stride) : 1;
}

static void contiguous(work_t* work) {
    const int count = take_factor(work, MOST_BLOCKS);
    EITHER(MPI_Type_contiguous, count, inner(work), &work->made);
}

static void strided(work_t* work) {
    const int count = take_factor(work, 300), length = take_factor(work, 4);
    int stride = length + below(work->random, 3);
    stride *= draw_sign(work, stride * extent_of(inner(work)));
    describe(" by %d", stride);
    EITHER(MPI_Type_vector, count, length, stride, inner(work), &work->made);
}

static void strided_in_bytes(work_t* work) {
    const int count = take_factor(work, 300), length = take_factor(work, 4);
    MPI_Aint stride = length * extent_of(inner(work));
    stride += draw_gap(work);
    stride *= draw_sign(work, stride);
    describe(" by %ld", (long)stride);
    EITHER(MPI_Type_create_hvector, count, length, stride, inner(work), &work->made);
}

/* In any order, on both sides of zero. Unequal ones may be empty. */
typedef struct {
    int count;
    int lengths[MOST_BLOCKS], starts[MOST_BLOCKS];
    MPI_Aint offsets[MOST_BLOCKS];
} blocks_t;

static blocks_t draw_blocks(work_t* work, bool are_equal) {
    blocks_t blocks = {.count = take_factor(work, MOST_BLOCKS)};
    const int length = take_factor(work, 4);
    for (int at = 0; at < blocks.count * length; ++at) {
        ++blocks.lengths[are_equal ? at / length : below(work->random, blocks.count)];
    }
    const MPI_Aint extent = extent_of(inner(work)), pitch = extent + draw_gap(work);
    int order[MOST_BLOCKS], next = between(work->random, -3, 2);
    draw_order(work->random, order, blocks.count);
    const bool ascend = one_in(work->random, 2);
    for (int at = 0; at < blocks.count; ++at) {
        const int block = ascend ? at : order[at];
        blocks.starts[block] = next;
        blocks.offsets[block] = next * pitch;
        next += blocks.lengths[block] + below(work->random, 2);
    }
    return blocks;
}

static void indexed(work_t* work) {
    const blocks_t blocks = draw_blocks(work, false);
    EITHER(MPI_Type_indexed, blocks.count, as_counts(blocks.lengths, blocks.count),
           as_counts(blocks.starts, blocks.count), inner(work), &work->made);
}

static void indexed_in_bytes(work_t* work) {
    const blocks_t blocks = draw_blocks(work, false);
    EITHER(MPI_Type_create_hindexed, blocks.count, as_counts(blocks.lengths, blocks.count),
           (const void*)blocks.offsets, inner(work), &work->made);
}

static void equal_blocks(work_t* work) {
    const blocks_t blocks = draw_blocks(work, true);
    EITHER(MPI_Type_create_indexed_block, blocks.count, blocks.lengths[0],
           as_counts(blocks.starts, blocks.count), inner(work), &work->made);
}

static void equal_blocks_in_bytes(work_t* work) {
    const blocks_t blocks = draw_blocks(work, true);
    EITHER(MPI_Type_create_hindexed_block, blocks.count, blocks.lengths[0],
           (const void*)blocks.offsets, inner(work), &work->made);
}

static void structure(work_t* work) {
    enum { MOST = 3 };
    const int count = between(work->random, 1, work->units < MOST ? work->units : MOST);
    const int alignment = work->recipe.unit.alignment;
    int lengths[MOST], order[MOST];
    MPI_Aint offsets[MOST], next = -8 * draw_gap(work);
    MPI_Datatype types[MOST];
    draw_order(work->random, order, count);
    for (int at = 0, left = work->units; at < count; ++at) {
        const int member = order[at], later = count - 1 - at;
        const int units = later > 0 ? between(work->random, 1, left - later) : left;
        left -= units;
        lengths[member] = divisor_of(work->random, units, 4);
        types[member] = construct(work->recipe, units / lengths[member]);
        const span_t span = span_of(types[member], lengths[member]);
        offsets[member] = next - span.first;
        next += (span.size + alignment - 1) / alignment * alignment + draw_gap(work);
    }
    EITHER(MPI_Type_create_struct, count, as_counts(lengths, count), (const void*)offsets, types,
           &work->made);
    for (int at = 0; at < count; ++at) drop(work->recipe, types[at]);
}

static int draw_array_order(work_t* work) {
    return one_in(work->random, 2) ? MPI_ORDER_C : MPI_ORDER_FORTRAN;
}

static void subarray(work_t* work) {
    const int dimensions = between(work->random, 1, MOST_DIMENSIONS);
    const int order = draw_array_order(work);
    int sizes[MOST_DIMENSIONS], parts[MOST_DIMENSIONS], starts[MOST_DIMENSIONS];
    for (int at = 0; at < dimensions; ++at) {
        parts[at] = take_factor(work, 12);
        starts[at] = below(work->random, 2);
        sizes[at] = starts[at] + parts[at] + below(work->random, 2);
    }
    EITHER(MPI_Type_create_subarray, dimensions, as_counts(sizes, dimensions),
           as_counts(parts, dimensions), as_counts(starts, dimensions), order, inner(work),
           &work->made);
}

static void distributed_array(work_t* work) {
    enum { DIMENSIONS = 2 };
    int sizes[DIMENSIONS], manners[DIMENSIONS], blocks[DIMENSIONS], grid[DIMENSIONS];
    for (int at = 0; at < DIMENSIONS; ++at) {
        const int choices[] = {MPI_DISTRIBUTE_NONE, MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC};
        const int part = take_factor(work, 12);
        manners[at] = ONE_OF(work->random, choices);
        grid[at] = manners[at] == MPI_DISTRIBUTE_NONE ? 1 : 2;
        sizes[at] = part * grid[at];
        blocks[at] = manners[at] == MPI_DISTRIBUTE_CYCLIC ? divisor_of(work->random, part, 4)
                                                          : MPI_DISTRIBUTE_DFLT_DARG;
    }
    const int processes = grid[0] * grid[1], process = below(work->random, processes);
    const int order = draw_array_order(work);
    EITHER(MPI_Type_create_darray, processes, process, DIMENSIONS, as_counts(sizes, DIMENSIONS),
           manners, blocks, grid, order, inner(work), &work->made);
}

static void resized(work_t* work) {
    const MPI_Aint extent = extent_of(inner(work)), lower = -draw_gap(work), gap = draw_gap(work);
    EITHER(MPI_Type_create_resized, inner(work), lower, extent + gap, &work->made);
}

/* Elements that run backwards, since their extent is negative. */
static void backwards(work_t* work) {
    const int count = take_factor(work, MOST_BLOCKS);
    MPI_Datatype element;
    const MPI_Aint extent = extent_of(inner(work));
    MPI_Type_create_resized(inner(work), 0, sign_for(extent) * extent, &element);
    MPI_Type_contiguous(count, element, &work->made);
    MPI_Type_free(&element);
}

/* The columns of a matrix, which interleave. */
static void transposed(work_t* work) {
    const int rows = take_factor(work, MOST_BLOCKS), columns = take_factor(work, MOST_BLOCKS);
    MPI_Datatype column, narrow;
    MPI_Type_vector(rows, 1, columns, inner(work), &column);
    MPI_Type_create_resized(column, 0, extent_of(inner(work)), &narrow);
    MPI_Type_contiguous(columns, narrow, &work->made);
    MPI_Type_free(&column);
    MPI_Type_free(&narrow);
}

static void duplicate(work_t* work) { MPI_Type_dup(inner(work), &work->made); }

static const struct {
    const char* name;
    void (*make)(work_t*);
} constructors[] = {
    {"contiguous", contiguous},
    {"vector", strided},
    {"hvector", strided_in_bytes},
    {"indexed", indexed},
    {"hindexed", indexed_in_bytes},
    {"indexed_block", equal_blocks},
    {"hindexed_block", equal_blocks_in_bytes},
    {"struct", structure},
    {"subarray", subarray},
    {"darray", distributed_array},
    {"resized", resized},
    {"backwards", backwards},
    {"transposed", transposed},
    {"dup", duplicate},
};

static MPI_Datatype run_of_units(recipe_t recipe, int units) {
    MPI_Datatype one = recipe.unit.type, all;
    if (one == MPI_DATATYPE_NULL) {
        MPI_Type_create_struct(3, (int[]){1, 1, 1}, (MPI_Aint[]){0, 8, 16},
                               (MPI_Datatype[]){MPI_CHAR, MPI_DOUBLE, MPI_INT}, &one);
    }
    if (units == 1) return one;
    describe(" run of %d", units);
    MPI_Type_contiguous(units, one, &all);
    drop(recipe, one);
    return all;
}

/* Bounds that were set on an inner type may leave the extent too short. */
static MPI_Datatype widened(MPI_Datatype type, int alignment) {
    const span_t span = span_of(type, 1);
    if (extent_of(type) >= span.size && extent_of(type) % alignment == 0) return type;
    MPI_Datatype wider;
    MPI_Type_create_resized(type, span.first, (span.size + alignment - 1) / alignment * alignment,
                            &wider);
    MPI_Type_free(&type);
    return wider;
}

MPI_Datatype construct(recipe_t recipe, int units) {
    if (recipe.depth-- == 0) return run_of_units(recipe, units);
    const int choice = below(recipe.random, COUNT_OF(constructors));
    work_t work = {recipe, recipe.random, units, MPI_DATATYPE_NULL, MPI_DATATYPE_NULL};
    describe(" (%s", constructors[choice].name);
    constructors[choice].make(&work);
    describe(")");
    drop(recipe, work.inner);
    return widened(work.made, recipe.unit.alignment);
}
