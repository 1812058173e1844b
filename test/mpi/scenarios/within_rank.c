/* What a rank sends to itself, at sizes that random calls seldom reach. */
#include "../harness/job.h"

/* The blocks lie in reverse order, with a gap after each. The buffers are used until they go
 * directly. */
SCENARIO_FOR_KINDS(own_block) {
    enum { MOST_RANKS = 8, CALLS = 10 };
    const size_t block = MIB + 8, pitch = block + 64;
    REQUIRE(ranks <= MOST_RANKS, "too many ranks");
    const buffer_t out = allocate(kind, ranks * pitch), in = allocate(kind, ranks * pitch);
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
        MPI_Alltoallv(out.data, counts, starts, MPI_INT, in.data, counts, starts, MPI_INT, world);
        REQUIRE(counts[rank] == counts[0] && counts[0] != 0, "the program's counts have changed");
        expect_bytes(in, expected);
        free(source);
        free(expected);
    }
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
