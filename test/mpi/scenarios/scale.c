/* Many requests, many datatypes, and one type of very many blocks. */
#include "../harness/transfer.h"

enum { MANY = 10000 };

static MPI_Request requests[MANY];
static MPI_Status statuses[MANY];

SCENARIO_FOR_KINDS(many_requests) {
    enum { SIZE = 40 };
    const buffer_t all = allocate(kind, (size_t)MANY * SIZE);
    const uint32_t seed = new_seed();
    if (rank == 0) fill(all, seed);
    if (rank == 0) MPI_Barrier(world);
    for (int at = 0; at < MANY; ++at) {
        char* message = all.data + (size_t)at * SIZE;
        if (rank == 0) MPI_Isend(message, SIZE, MPI_BYTE, 1, 0, world, &requests[at]);
        if (rank == 1) MPI_Irecv(message, SIZE, MPI_BYTE, 0, 0, world, &requests[at]);
    }
    if (rank == 1) MPI_Barrier(world);
    MPI_Waitall(MANY, requests, statuses);
    expect_pattern(all, seed);
    release(all);
}

/* Type N has the Nth int of the buffer's first half, and the Nth last of the second. */
SCENARIO_FOR_KINDS(many_types) {
    static MPI_Datatype types[MANY];
    const buffer_t all = allocate(kind, sizeof(int[2 * MANY]));
    const uint32_t seed = new_seed();
    if (rank == 0) fill(all, seed);
    for (int at = 0; at < MANY; ++at) {
        MPI_Type_create_indexed_block(2, 1, (int[]){at, 2 * MANY - 1 - at}, MPI_INT, &types[at]);
        MPI_Type_commit(&types[at]);
    }
    for (int at = 0; at < MANY; ++at) pass(all.data, 1, types[at], 0);
    expect_pattern(all, seed);
    for (int at = 0; at < MANY; ++at) MPI_Type_free(&types[at]);
    release(all);
}

/* Rank 0 sends single bytes at uneven distances, and gets them back changed. */
SCENARIO_FOR_KINDS(many_blocks) {
    enum { BLOCKS = 10 * 1000 * 1000 };
    const buffer_t packed = allocate(HOST, BLOCKS);
    const uint32_t seeds[] = {new_seed(), new_seed()};
    if (rank == 1) {
        pass(packed.data, BLOCKS, MPI_BYTE, 0);
        for (size_t at = 0; at < BLOCKS; ++at) packed.data[at] ^= (char)(at % 251);
        pass(packed.data, BLOCKS, MPI_BYTE, 1);
        release(packed);
        return;
    }
    const buffer_t spread = allocate(kind, (size_t)3 * BLOCKS);
    char* expected = make_pattern(spread.size, seeds[0]);
    int* starts = (int*)allocate(HOST, sizeof(int[BLOCKS])).data;
    store(spread, expected);
    for (uint32_t at = 0; at < BLOCKS; ++at) {
        starts[at] = (int)(3 * at + (at * seeds[1] >> 31));
        expected[starts[at]] ^= (char)(at % 251);
    }
    MPI_Datatype type;
    MPI_Type_create_indexed_block(BLOCKS, 1, starts, MPI_BYTE, &type);
    MPI_Type_commit(&type);
    for (int sender = 0; sender < 2; ++sender) pass(spread.data, 1, type, sender);
    MPI_Type_free(&type);
    expect_bytes(spread, expected);
    free(starts);
    free(expected);
    release(spread);
    release(packed);
}
