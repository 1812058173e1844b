/* Each shape, as MPI datatypes and as the pieces that the kernels take. */
#include "calls.h"

enum { NEIGHBOURS = 26, CELL = sizeof(double) };

typedef struct {
    const char* name;
    uint32_t block, stride; /* no block: contiguous */
    uint32_t rows;          /* in a plane, after which three are skipped; 0 for a single plane */
    uint32_t shift;         /* from the buffer's start */
    bool indexed;           /* a block lies anywhere in its row */
} shape_t;

static const shape_t shapes[] = {
    {"contiguous", 0, 0, 0, 0, false},
    {"unaligned", 0, 0, 0, 3, false},
    {"shifted", 0, 0, 0, sizeof(float), false},
    {"strided", CELL, 96 * CELL, 0, 0, false},
    {"indexed", CELL, 96 * CELL, 0, 0, true},
    {"scattered", CELL, 3 * CELL, 0, 0, true},
    {"rows", 4000, 4096, 0, 0, false},
    {"box", 60, 132, 17, 4, false},
    {"odd", 13, 29, 0, 1, false},
};

static int* displacements; /* of an indexed shape's blocks */

static MPI_Datatype new_type(const piece_t* piece, size_t extent) {
    MPI_Datatype inner = MPI_DATATYPE_NULL, outer = MPI_DATATYPE_NULL, type = MPI_DATATYPE_NULL;
    if (displacements) {
        MPI_Type_create_indexed_block((int)piece->blocks, 1, displacements, MPI_DOUBLE, &inner);
    } else {
        const int unit = (piece->block | piece->row_stride) % CELL ? 1 : CELL;
        MPI_Type_vector((int)piece->rows, (int)piece->block / unit, (int)piece->row_stride / unit,
                        unit == CELL ? MPI_DOUBLE : MPI_BYTE, &inner);
    }
    if (piece->rows < piece->blocks) {
        MPI_Type_create_hvector((int)(piece->blocks / piece->rows), 1,
                                (MPI_Aint)piece->plane_stride, inner, &outer);
        MPI_Type_free(&inner);
        inner = outer;
    }
    MPI_Type_create_resized(inner, 0, (MPI_Aint)extent, &type);
    MPI_Type_free(&inner);
    MPI_Type_commit(&type);
    return type;
}

static void draw_index(const shape_t* shape, uint32_t blocks) {
    displacements = zeroed(blocks, sizeof *displacements);
    uint32_t* offsets = zeroed(blocks, sizeof *offsets);
    for (uint32_t block = 0, random = 1; block < blocks; ++block) {
        random = random * 1664525 + 1013904223;
        offsets[block] = block * shape->stride + (random >> 16) % (shape->stride / CELL) * CELL;
        displacements[block] = (int)(offsets[block] / CELL);
    }
    current.layout.index = upload(offsets, blocks * sizeof *offsets);
    free(offsets);
}

static void make_room(int pieces, bool typed) {
    current.layout.count = pieces;
    current.pieces = zeroed(pieces, sizeof *current.pieces);
    if (!typed) return;
    current.types[OUT] = zeroed(pieces, sizeof(MPI_Datatype));
    current.types[IN] =
        current.whole_grid ? zeroed(pieces, sizeof(MPI_Datatype)) : current.types[OUT];
}

/* Equal pieces, one after the other, each with a datatype of its own. */
static void lay_out_pieces(const shape_t* shape, size_t bytes, int pieces) {
    piece_t piece = {.block = (uint32_t)bytes, .blocks = 1, .rows = 1};
    size_t extent = bytes;
    if (shape->block) {
        const uint32_t blocks = (uint32_t)(bytes / shape->block);
        const uint32_t rows = shape->rows ? shape->rows : blocks;
        require(rows > 0 && blocks >= rows, "too few bytes for this shape");
        piece = (piece_t){.block = shape->block,
                          .blocks = blocks / rows * rows,
                          .rows = rows,
                          .row_stride = shape->stride,
                          .plane_stride = (size_t)(rows + 3) * shape->stride};
        extent = blocks / rows * piece.plane_stride;
    }
    if (shape->indexed) draw_index(shape, piece.blocks);
    make_room(pieces, shape->block != 0);
    for (int at = 0; at < pieces; ++at) {
        piece.start[OUT] = piece.start[IN] = shape->shift + at * extent;
        current.pieces[at] = piece;
        if (shape->block) current.types[OUT][at] = new_type(&piece, extent);
    }
    current.layout.span[OUT] = current.layout.span[IN] = shape->shift + pieces * extent;
    free(displacements);
    displacements = NULL;
}

/* The faces, edges and corners of a cube whose face has `bytes`, and the cells around it. */
static void lay_out_halo(size_t bytes) {
    int inner = 1;
    while ((size_t)(inner + 1) * (inner + 1) * CELL <= bytes) ++inner;
    const int edge = inner + 2, sizes[3] = {edge, edge, edge};
    const size_t row = (size_t)edge * CELL, plane = edge * row;
    current.whole_grid = true;
    make_room(NEIGHBOURS, true);
    for (int at = 0; at < NEIGHBOURS; ++at) {
        int parts[3], starts[2][3];
        for (int axis = 0, code = at + (at >= NEIGHBOURS / 2); axis < 3; ++axis, code /= 3) {
            parts[axis] = code % 3 == 1 ? inner : 1;
            starts[OUT][axis] = code % 3 == 2 ? inner : 1;
            starts[IN][axis] = (int[]){inner + 1, 1, 0}[code % 3];
        }
        piece_t* piece = &current.pieces[at];
        *piece = (piece_t){.block = parts[2] * CELL,
                           .blocks = parts[0] * parts[1],
                           .rows = parts[1],
                           .row_stride = row,
                           .plane_stride = plane};
        for (side_t side = OUT; side <= IN; ++side) {
            const int* start = starts[side];
            piece->start[side] = start[0] * plane + start[1] * row + (size_t)start[2] * CELL;
            MPI_Datatype* type = &current.types[side][at];
            MPI_Type_create_subarray(3, sizes, parts, start, MPI_ORDER_C, MPI_DOUBLE, type);
            MPI_Type_commit(type);
        }
    }
    current.layout.span[OUT] = current.layout.span[IN] = edge * plane;
}

static void name_senders(int at) {
    const source_t source = current.family->source;
    piece_t* piece = &current.pieces[at];
    int sender = at, origin = source == TRANSPOSED || source == SUMMED_IN_PARTS ? rank : 0;
    const bool from_peer = source == FROM_PEER || source == ONE_WAY;
    if (from_peer || source == FROM_SELF || source == LOCAL) {
        sender = from_peer ? 1 - rank : rank;
        origin = at;
    }
    piece->senders = source >= SUMMED ? (1U << ranks) - 1 : 1U << sender;
    if (source == SUMMED_LOCALLY) piece->senders = 3;
    if (source == ONE_WAY && rank == 0) piece->senders = 0;
    const bool at_root = source == GATHERED || source == SUMMED_AT_ROOT;
    if (is_idle() || (rank != 0 && at_root) || (at != 0 && source == SUMMED_IN_PARTS)) {
        piece->senders = 0;
    }
    piece->origin = current.pieces[origin].start[OUT];
}

void begin_shape(const char* name, size_t bytes, int pieces) {
    const shape_t *shape = shapes, *end = shapes + sizeof shapes / sizeof *shapes;
    while (shape < end && strcmp(name, shape->name) != 0) ++shape;
    if (shape < end) {
        lay_out_pieces(shape, bytes, pieces);
    } else {
        require(strcmp(name, "halo") == 0, "there is no such shape");
        lay_out_halo(bytes);
    }
    layout_t* layout = &current.layout;
    require(layout->span[OUT] < INT32_MAX, "the buffer is too large");
    size_t bits = 16;
    for (int at = 0; at < layout->count; ++at) {
        piece_t* piece = &current.pieces[at];
        const uint32_t size = piece->block * piece->blocks;
        name_senders(at);
        piece->start[PACKED] = layout->span[PACKED];
        layout->span[PACKED] += size;
        if (size > layout->largest) layout->largest = size;
        bits |= piece->block | piece->row_stride | piece->start[OUT] | piece->start[IN];
    }
    layout->width = (uint32_t)(bits & -bits);
    layout->pieces =
        layout->on_cpu ? current.pieces : upload(current.pieces, layout->count * sizeof(piece_t));
}

void end_shape(void) {
    for (int side = current.whole_grid ? IN : OUT; side >= OUT && current.types[OUT]; --side) {
        for (int at = 0; at < current.layout.count; ++at) MPI_Type_free(&current.types[side][at]);
        free(current.types[side]);
    }
    if (!current.layout.on_cpu) discard(current.layout.pieces);
    discard(current.layout.index);
    free(current.pieces);
}
