#include "actions.h"

enum { BLOCK = 128 }; /* a strided message is every second block */

static void by_send(char* out, char* in, int size) {
    if (rank == 0) MPI_Send(out, size, MPI_BYTE, 1, 0, world);
    MPI_Recv(in, size, MPI_BYTE, 1 - rank, 0, world, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(out, size, MPI_BYTE, 0, 0, world);
}

static void by_isend(char* out, char* in, int size) {
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Irecv(in, size, MPI_BYTE, 1 - rank, 0, world, &requests[0]);
    MPI_Isend(out, size, MPI_BYTE, 1 - rank, 0, world, &requests[1]);
    MPI_Waitall(2, requests, statuses);
}

static void by_persistent(char* out, char* in, int size) {
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Recv_init(in, size, MPI_BYTE, 1 - rank, 0, world, &requests[0]);
    MPI_Send_init(out, size, MPI_BYTE, 1 - rank, 0, world, &requests[1]);
    MPI_Startall(2, requests);
    MPI_Waitall(2, requests, statuses);
    for (int at = 0; at < 2; ++at) MPI_Request_free(&requests[at]);
}

static void by_self(char* out, char* in, int size) {
    MPI_Sendrecv(out, size, MPI_BYTE, rank, 0, in, size, MPI_BYTE, rank, 0, world,
                 MPI_STATUS_IGNORE);
}

static void by_bcast(char* out, char* in, int size) {
    for (int root = 0; root < 2; ++root) {
        MPI_Bcast(rank == root ? out : in, size, MPI_BYTE, root, world);
    }
}

static void by_strided(char* out, char* in, int size) {
    MPI_Datatype type;
    MPI_Type_vector(size / BLOCK / 2, BLOCK, 2 * BLOCK, MPI_BYTE, &type);
    MPI_Type_commit(&type);
    MPI_Sendrecv(out, 1, type, 1 - rank, 0, in, 1, type, 1 - rank, 0, world, MPI_STATUS_IGNORE);
    MPI_Type_free(&type);
}

static void by_allgather(char* out, char* in, int size) {
    MPI_Allgather(out, size / 2, MPI_BYTE, in, size / 2, MPI_BYTE, world);
}

static void by_allreduce(char* out, char* in, int size) {
    MPI_Allreduce(out, in, size, MPI_BYTE, MPI_BAND, world);
}

static void by_pack(char* out, char* in, int size) {
    int position = 0;
    MPI_Pack(out, size, MPI_BYTE, in, size, &position, world);
}

typedef struct {
    const char* name;
    void (*run)(char* out, char* in, int size);
} action_t;

#define ACTION(name) \
    { #name, by_##name }
static const action_t actions[] = {ACTION(strided),    ACTION(send),      ACTION(isend),
                                   ACTION(persistent), ACTION(self),      ACTION(bcast),
                                   ACTION(allgather),  ACTION(allreduce), ACTION(pack)};

static void set(buffer_t buffer, int value) {
    CUDA(cudaMemset(buffer.data, value, buffer.size));
    CUDA(cudaStreamSynchronize(NULL));
}

static void run_action(action_t action, circumstance_t circumstance, kind_t kind, size_t size) {
    const buffer_t out = allocate(kind, size), in = allocate(kind, size);
    const buffer_t expected = allocate(HOST, size);
    const int value = (int)(new_seed() % 255) + 1;
    allow_more_time();
    describe("%s of %zu bytes of %s", action.name, size, name_of(kind));
    set(in, 0);
    set(out, circumstance.write ? 0 : value);
    MPI_Barrier(world);
    if (circumstance.write) circumstance.write(out, value);
    if (circumstance.begin) circumstance.begin();
    action.run(out.data, in.data, (int)size);
    circumstance.end();
    for (size_t at = 0; at < size; at += action.run == by_strided ? 2 * BLOCK : BLOCK) {
        memset(expected.data + at, value, BLOCK);
    }
    expect_bytes(in, expected.data);
    MPI_Barrier(world);
    release(out);
    release(in);
    release(expected);
    forget_description();
}

/* Ranks that take turns on a GPU need a longer message, and UCX keeps the shorter ones. */
size_t hopping_size(void) {
    const char* pml = getenv("OMPI_MCA_pml");
    return is_simulated() && !(pml && strcmp(pml, "ucx") == 0) ? 512 * KIB : LONG;
}

void run_actions(const char* list, circumstance_t circumstance) {
    bool any = false;
    describe_at_death();
    for (size_t at = 0; at < COUNT_OF(actions); ++at) {
        if (strcmp(list, "all") != 0 && !is_listed(actions[at].name, list)) continue;
        run_action(actions[at], circumstance, ASYNC, hopping_size());
        run_action(actions[at], circumstance, at % 2 ? ASYNC : VMM, KIB);
        any = true;
    }
    REQUIRE(any, "there is no such action");
}
