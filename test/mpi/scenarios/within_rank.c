/* What a rank sends to itself, at sizes that random calls seldom reach. */
#include "../harness/job.h"

static size_t bus_bytes(void) { return is_simulated() ? SIM(bus_bytes)() : 0; }

/* The blocks lie in reverse order, with a gap after each. The buffers are used until they go
 * directly. */
SCENARIO(own_block) {
    const bool stays_on_gpu = strcmp(argument, "on-gpu") == 0;
    enum { MOST_RANKS = 8, CALLS = 10 };
    const size_t block = MIB + 8, pitch = block + 64;
    REQUIRE(ranks <= MOST_RANKS, "too many ranks");
    const buffer_t out = allocate(DEVICE, ranks * pitch), in = allocate(DEVICE, ranks * pitch);
    int counts[MOST_RANKS], starts[MOST_RANKS];
    for (int peer = 0; peer < ranks; ++peer) {
        counts[peer] = (int)(block / sizeof(int));
        starts[peer] = (int)((ranks - 1 - peer) * pitch / sizeof(int));
    }
    for (int call = 0; call < CALLS; ++call) {
        const uint32_t sent = new_seed() + 1000 * (uint32_t)rank, before = new_seed();
        void *source = make_pattern(out.size, sent), *expected = make_pattern(in.size, before);
        store(out, source);
        store(in, expected);
        MPI_Alltoallv(source, counts, starts, MPI_INT, expected, counts, starts, MPI_INT, world);
        const size_t crossed = bus_bytes();
        MPI_Alltoallv(out.data, counts, starts, MPI_INT, in.data, counts, starts, MPI_INT, world);
        REQUIRE(!stays_on_gpu || bus_bytes() - crossed < block / 4,
                "a block went through the host");
        REQUIRE(counts[rank] == counts[0] && counts[0] != 0, "the program's counts have changed");
        expect_bytes(in, expected);
        free(source);
        free(expected);
    }
    release(out);
    release(in);
}

typedef enum { GATHER, SCATTER, ALLGATHER, ALLTOALL, ALLTOALLW, COLLECTIVES } collective_t;
enum { INTS = 300 * 1000 };

/* Between two ranks. One side has every second int, and the other has them end to end. */
static void call_with_two_types(collective_t call, MPI_Datatype gappy, char* out, char* in) {
    const int ones[] = {1, 1}, all[] = {INTS, INTS};
    const int gappy_starts[] = {0, 8 * INTS}, plain_starts[] = {4 * INTS, 0};
    const MPI_Datatype gappies[] = {gappy, gappy}, ints[] = {MPI_INT, MPI_INT};
    if (call == GATHER) MPI_Gather(out, INTS, MPI_INT, in, 1, gappy, 1, world);
    if (call == SCATTER) MPI_Scatter(out, 1, gappy, in, INTS, MPI_INT, 1, world);
    if (call == ALLGATHER) MPI_Allgather(out, 1, gappy, in, INTS, MPI_INT, world);
    if (call == ALLTOALL) MPI_Alltoall(out, INTS, MPI_INT, in, 1, gappy, world);
    if (call == ALLTOALLW)
        MPI_Alltoallw(out, ones, gappy_starts, gappies, in, all, plain_starts, ints, world);
}

/* The simulation shows that no block goes through the host. */
SCENARIO_FOR_KINDS(own_block_of_two_types) {
    const buffer_t out = allocate(kind, 16 * (size_t)INTS), in = allocate(kind, out.size);
    MPI_Datatype gappy;
    MPI_Type_vector(INTS, 1, 2, MPI_INT, &gappy);
    MPI_Type_commit(&gappy);
    for (collective_t call = GATHER; call < COLLECTIVES; ++call) {
        void* source = make_pattern(out.size, new_seed() + 1000 * (uint32_t)rank);
        void* expected = make_pattern(in.size, new_seed());
        store(out, source);
        store(in, expected);
        call_with_two_types(call, gappy, source, expected);
        const size_t before = bus_bytes();
        call_with_two_types(call, gappy, out.data, in.data);
        REQUIRE(bus_bytes() - before < INTS, "collective %d went through the host", call);
        expect_bytes(in, expected);
        free(source);
        free(expected);
    }
    MPI_Type_free(&gappy);
    release(out);
    release(in);
}

/* The ranks lie along one periodic axis, so each is its own neighbour along the other. The argument
 * is the size of a face on that one, in KiB. */
SCENARIO(own_neighbour) {
    const int own = atoi(argument) * (int)KIB, other = (int)LONG;
    const int counts[] = {own, own, other, other}, starts[] = {0, own, 2 * own, 2 * own + other};
    const buffer_t out = allocate(ASYNC, 2 * (size_t)(own + other)), in = allocate(ASYNC, out.size);
    void* source = make_pattern(out.size, new_seed() + 1000 * (uint32_t)rank);
    void* expected = make_pattern(in.size, 0);
    MPI_Comm grid;
    MPI_Cart_create(world, 2, (int[]){1, ranks}, (int[]){1, 1}, 0, &grid);
    store(out, source);
    MPI_Neighbor_alltoallv(source, counts, starts, MPI_BYTE, expected, counts, starts, MPI_BYTE,
                           grid);
    MPI_Neighbor_alltoallv(out.data, counts, starts, MPI_BYTE, in.data, counts, starts, MPI_BYTE,
                           grid);
    expect_bytes(in, expected);
    MPI_Comm_free(&grid);
    free(source);
    free(expected);
    release(out);
    release(in);
}

static MPI_Datatype face_at(int edge, int column) {
    MPI_Datatype type;
    MPI_Type_create_subarray(3, (int[]){edge, edge, edge}, (int[]){edge, edge, 1},
                             (int[]){0, 0, column}, MPI_ORDER_C, MPI_DOUBLE, &type);
    MPI_Type_commit(&type);
    return type;
}

/* The two faces have one shape, and their bytes interleave. */
SCENARIO_FOR_KINDS(periodic_face) {
    enum { EDGE = 40 };
    const buffer_t grid = allocate(kind, sizeof(double[EDGE][EDGE][EDGE]));
    double(*expected)[EDGE] = make_pattern(grid.size, new_seed());
    store(grid, expected);
    MPI_Datatype inner = face_at(EDGE, EDGE - 2), ghost = face_at(EDGE, 0);
    MPI_Sendrecv(grid.data, 1, inner, rank, 7, grid.data, 1, ghost, rank, 7, world,
                 MPI_STATUS_IGNORE);
    for (int row = 0; row < EDGE * EDGE; ++row) {
        memcpy(&expected[row][0], &expected[row][EDGE - 2], sizeof(double));
    }
    expect_bytes(grid, expected);
    MPI_Type_free(&inner);
    MPI_Type_free(&ghost);
    free(expected);
    release(grid);
}
