/* Messages with gaps. Each block arrives in its place, and no byte between them changes. */
#include "../harness/transfer.h"

/* The blocks of a datatype, in the order in which they are sent. */
typedef struct {
    MPI_Datatype type;
    size_t blocks, block_size;
    size_t offsets[64];
} layout_t;

static layout_t rows(size_t count, size_t size, size_t stride) {
    layout_t layout = {.blocks = count, .block_size = size};
    for (size_t at = 0; at < count; ++at) layout.offsets[at] = at * stride;
    MPI_Type_vector((int)count, (int)size, (int)stride, MPI_BYTE, &layout.type);
    return layout;
}

/* Ends the layouts' types. Their blocks are of one size and number. */
static void send_between(kind_t kind, size_t size, layout_t from, layout_t to) {
    const buffer_t buffer = allocate(kind, size);
    const uint32_t seeds[] = {new_seed(), new_seed()};
    fill(buffer, seeds[rank]);
    MPI_Datatype* type = rank == 0 ? &from.type : &to.type;
    MPI_Type_commit(type);
    pass(buffer.data, 1, *type, 0);

    char* sent = make_pattern(size, seeds[0]);
    char* expected = make_pattern(size, seeds[rank]);
    for (size_t at = 0; rank == 1 && at < to.blocks; ++at) {
        memcpy(expected + to.offsets[at], sent + from.offsets[at], to.block_size);
    }
    expect_bytes(buffer, expected);
    free(sent);
    free(expected);
    MPI_Type_free(&from.type);
    MPI_Type_free(&to.type);
    release(buffer);
}

/* Short and long; strided at one end, at the other, and at both. */
SCENARIO_FOR_KINDS(vector) {
    const size_t count = 12, sizes[] = {7, 40 * KIB + 3};
    for (size_t at = 0; at < COUNT_OF(sizes); ++at) {
        const size_t size = sizes[at], room = count * 3 * size;
        send_between(kind, room, rows(count, size, 3 * size), rows(count, size, size));
        send_between(kind, room, rows(count, size, size), rows(count, size, 2 * size));
        send_between(kind, room, rows(count, size, 2 * size), rows(count, size, size + 1));
    }
}

enum { SIDE = 6, INNER = SIDE - 2 };

/* The inner cells of a plane in a cube of doubles. No two of them are neighbours in memory. */
static layout_t plane(int x) {
    layout_t layout = {.block_size = sizeof(double)};
    for (size_t z = 1; z <= INNER; ++z) {
        for (size_t y = 1; y <= INNER; ++y) {
            layout.offsets[layout.blocks++] = ((z * SIDE + y) * SIDE + (size_t)x) * sizeof(double);
        }
    }
    MPI_Type_create_subarray(3, (int[]){SIDE, SIDE, SIDE}, (int[]){INNER, INNER, 1},
                             (int[]){1, 1, x}, MPI_ORDER_C, MPI_DOUBLE, &layout.type);
    return layout;
}

SCENARIO_FOR_KINDS(halo_face) {
    send_between(kind, sizeof(double[SIDE][SIDE][SIDE]), plane(INNER), plane(0));
}

/* The receiver has no gap, and yet must decline IPC. */
SCENARIO_FOR_KINDS(swapped_halves) {
    const int half = (int)LONG / 2;
    layout_t swapped = {.blocks = 2, .block_size = LONG / 2, .offsets = {LONG / 2, 0}};
    MPI_Type_indexed(2, (int[]){half, half}, (int[]){half, 0}, MPI_BYTE, &swapped.type);
    send_between(kind, LONG, rows(2, LONG / 2, LONG / 2), swapped);
}

static int note_end(MPI_Datatype type, int key, void* has_ended, void* state) {
    (void)type, (void)key, (void)state;
    *(bool*)has_ended = true;
    return MPI_SUCCESS;
}

/* Frees the type, which nothing may keep alive. */
static void expect_to_end(MPI_Datatype type) {
    static bool has_ended;
    int key = 0;
    has_ended = false;
    MPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, note_end, &key, NULL);
    MPI_Type_set_attr(type, key, &has_ended);
    MPI_Type_free(&type);
    MPI_Type_free_keyval(&key);
    REQUIRE(has_ended, "a freed datatype lives on");
}

/* Rank 1 receives into host memory that it names from MPI_BOTTOM: as one block, and as two. */
SCENARIO_FOR_KINDS(to_host_at_bottom) {
    for (int blocks = 1; blocks <= 2; ++blocks) {
        const buffer_t buffer = allocate(rank == 0 ? kind : HOST, LONG + KIB);
        const buffer_t halves[] = {
            part_of(buffer, 0, LONG / 2),
            part_of(buffer, LONG / 2 + (rank == 1 && blocks == 2) * KIB, LONG / 2)};
        const uint32_t seeds[] = {new_seed(), new_seed()};
        if (rank == 0) {
            for (int at = 0; at < 2; ++at) fill(halves[at], seeds[at]);
            MPI_Send(buffer.data, (int)LONG, MPI_BYTE, 1, 0, world);
        } else if (rank == 1) {
            const MPI_Aint starts[] = {(MPI_Aint)halves[0].data, (MPI_Aint)halves[1].data};
            MPI_Datatype type;
            MPI_Type_create_hindexed_block(2, (int)LONG / 2, starts, MPI_BYTE, &type);
            MPI_Type_commit(&type);
            MPI_Recv(MPI_BOTTOM, 1, type, 0, 0, world, MPI_STATUS_IGNORE);
            expect_to_end(type);
            for (int at = 0; at < 2; ++at) expect_pattern(halves[at], seeds[at]);
        }
        release(buffer);
    }
}
