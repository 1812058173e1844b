/* The MPI calls of each family. The same code serves the plain call and the
 * hand-written one, since view() gives either the program's buffer or its staging. */
#include "calls.h"

#define WORLD MPI_COMM_WORLD
#define PEER (1 - rank)
#define SPREAD(view) (view).data, (view).count, (view).type

/* Made by a case's first call that needs them. */
static MPI_Request* requests[WAYS];
static MPI_Win window = MPI_WIN_NULL;
static MPI_Comm graph = MPI_COMM_NULL;

static void there_and_back(void (*on_arrival)(void)) {
    for (int sender = 0; sender < 2; ++sender) {
        if (rank == sender) {
            before_send();
            const view_t out = view(OUT, 0);
            MPI_Send(SPREAD(out), PEER, 0, WORLD);
        } else {
            before_receive();
            const view_t in = view(IN, 0);
            MPI_Recv(SPREAD(in), PEER, 0, WORLD, MPI_STATUS_IGNORE);
            on_arrival();
        }
    }
}

static void use_what_arrived(void) {
    after_receive();
    touch(&current.layout, current.buffers[IN]);
    synchronize();
}

static void ping_pong(void) { there_and_back(after_receive); }

static void ping_pong_with_kernel(void) { there_and_back(use_what_arrived); }

static void bcast(void) {
    for (int root = 0; root < 2; ++root) {
        (rank == root ? before_send : before_receive)();
        const view_t buffer = view(rank == root ? OUT : IN, 0);
        MPI_Bcast(SPREAD(buffer), root, WORLD);
        if (rank != root) after_receive();
    }
}

typedef int receive_t(void*, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request*);
typedef int send_t(const void*, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request*);

/* Either function may be null. */
static void post_all(receive_t* receive, send_t* send, int peer) {
    const int count = current.layout.count;
    if (!requests[current.way])
        requests[current.way] = zeroed(2 * (size_t)count, sizeof(MPI_Request));
    for (int at = 0; at < count; ++at) {
        const view_t in = view(IN, at);
        requests[current.way][at] = MPI_REQUEST_NULL;
        if (receive) receive(SPREAD(in), peer, at, WORLD, &requests[current.way][at]);
    }
    for (int at = 0; at < count; ++at) {
        const view_t out = view(OUT, at);
        requests[current.way][count + at] = MPI_REQUEST_NULL;
        if (send) send(SPREAD(out), peer, at, WORLD, &requests[current.way][count + at]);
    }
}

static void wait_for_all(void) {
    MPI_Status* volatile ignored = MPI_STATUSES_IGNORE; /* GCC takes MPICH's for an empty array */
    MPI_Waitall(2 * current.layout.count, requests[current.way], ignored);
}

/* A family in which every rank sends and receives in one step. */
#define EXCHANGE(name, ...)                                \
    static void name(void) {                               \
        before_receive();                                  \
        before_send();                                     \
        const view_t out = view(OUT, 0), in = view(IN, 0); \
        (void)out, (void)in;                               \
        __VA_ARGS__;                                       \
        if (current.pieces->senders) after_receive();      \
    }
#define TWICE(type, value) ((type[]){value, value}) /* NOLINT(bugprone-macro-parentheses) */
#define STARTS(second) ((int[]){0, (int)(second)})

static void start_all(void) {
    if (!requests[current.way]) post_all(MPI_Recv_init, MPI_Send_init, PEER);
    MPI_Startall(2 * current.layout.count, requests[current.way]);
}

static MPI_Comm both_as_neighbours(void) {
    if (graph == MPI_COMM_NULL) {
        MPI_Dist_graph_create_adjacent(WORLD, 2, STARTS(1), TWICE(int, 1), 2, STARTS(1),
                                       TWICE(int, 1), MPI_INFO_NULL, 0, &graph);
    }
    return graph;
}

/* There and back, through the peer's window of host memory. */
static void put_and_get(view_t out, view_t in) {
    const int bytes = (int)current.layout.largest;
    if (window == MPI_WIN_NULL) {
        void* base = NULL;
        MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, WORLD, &base, &window);
        MPI_Win_fence(0, window);
    }
    MPI_Put(SPREAD(out), PEER, 0, bytes, MPI_BYTE, window);
    MPI_Win_fence(0, window);
    MPI_Get(SPREAD(in), PEER, 0, bytes, MPI_BYTE, window);
    MPI_Win_fence(0, window);
}

static void send_window(void) {
    post_all(rank == 1 ? MPI_Irecv : NULL, rank == 0 ? MPI_Isend : NULL, PEER);
    wait_for_all();
    if (rank == 1) MPI_Send(NULL, 0, MPI_BYTE, PEER, 0, WORLD);
    if (rank == 0) MPI_Recv(NULL, 0, MPI_BYTE, PEER, 0, WORLD, MPI_STATUS_IGNORE);
}

static void post_send_and_wait(view_t out, view_t in) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Irecv(SPREAD(in), PEER, 0, WORLD, &request);
    MPI_Send(SPREAD(out), PEER, 0, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

EXCHANGE(one_way_window, send_window())
EXCHANGE(irecv_send, post_send_and_wait(out, in))
EXCHANGE(sendrecv,
         MPI_Sendrecv(SPREAD(out), PEER, 0, SPREAD(in), PEER, 0, WORLD, MPI_STATUS_IGNORE))
EXCHANGE(isend, post_all(MPI_Irecv, MPI_Isend, PEER), wait_for_all())
EXCHANGE(persistent, start_all(), wait_for_all())
EXCHANGE(gather, MPI_Gather(SPREAD(out), SPREAD(in), 0, WORLD))
EXCHANGE(allgather, MPI_Allgather(SPREAD(out), SPREAD(in), WORLD))
EXCHANGE(alltoall, MPI_Alltoall(SPREAD(out), SPREAD(in), WORLD))
EXCHANGE(alltoallv, MPI_Alltoallv(out.data, TWICE(int, out.count), STARTS(out.count), out.type,
                                  in.data, TWICE(int, in.count), STARTS(in.count), in.type, WORLD))
EXCHANGE(alltoallw,
         MPI_Alltoallw(out.data, TWICE(int, out.count), STARTS(view(OUT, 1).data - out.data),
                       TWICE(MPI_Datatype, out.type), in.data, TWICE(int, in.count),
                       STARTS(view(IN, 1).data - in.data), TWICE(MPI_Datatype, in.type), WORLD))
EXCHANGE(neighbor, MPI_Neighbor_alltoall(SPREAD(out), SPREAD(in), both_as_neighbours()))
EXCHANGE(put_get, put_and_get(out, in))

static void isend_then_kernel(void) {
    isend();
    use_what_arrived();
}

static void overlap(void) {
    start_long_kernel();
    isend();
    wait_for_long_kernel();
}

/* The barrier keeps the peer's kernel out of the next call's time. */
static void overlap_messages(void) {
    start_long_kernel();
    isend();
    const double arrival = since_boot();
    wait_for_long_kernel();
    MPI_Barrier(WORLD);
    current.untimed += since_boot() - arrival;
}

#define SUM(out, in)                                                                           \
    (out).data == (in).data ? MPI_IN_PLACE : (out).data, (in).data, (in).count / 4, MPI_FLOAT, \
        MPI_SUM

static void start_sum_and_wait(view_t out, view_t in) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Iallreduce(SUM(out, in), WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

EXCHANGE(allreduce, MPI_Allreduce(SUM(out, in), WORLD))
EXCHANGE(iallreduce, start_sum_and_wait(out, in))
EXCHANGE(reduce, MPI_Reduce(SUM(out, in), 0, WORLD))
EXCHANGE(reduce_scatter_block, MPI_Reduce_scatter_block(SUM(out, in), WORLD))
EXCHANGE(reduce_local, MPI_Reduce_local(SUM(out, in)))

static void sendrecv_to_self(void) {
    for (int at = 0; at < current.layout.count; ++at) {
        const view_t out = view(OUT, at), in = view(IN, at);
        MPI_Sendrecv(SPREAD(out), rank, 0, SPREAD(in), rank, 0, WORLD, MPI_STATUS_IGNORE);
    }
}

static void isend_to_self(void) {
    post_all(MPI_Irecv, MPI_Isend, rank);
    wait_for_all();
}

static void self_sendrecv(void) { (current.way == PLAIN ? sendrecv_to_self : copy_by_hand)(); }

static void self_isend(void) { (current.way == PLAIN ? isend_to_self : copy_by_hand)(); }

static void pack(void) {
    before_send();
    if (current.way == PLAIN) {
        const view_t out = view(OUT, 0), in = view(IN, 0);
        const int bytes = (int)current.layout.largest;
        MPI_Pack(SPREAD(out), staging(DEVICE, OUT), bytes, &(int){0}, WORLD);
        MPI_Unpack(staging(DEVICE, OUT), bytes, &(int){0}, SPREAD(in), WORLD);
    }
    after_receive();
}

enum { ON_GPU = 1 << DEVICE, ON_HOST = 1 << PINNED, EITHER = ON_GPU | ON_HOST };

static const family_t families[] = {
    {"send", ping_pong, FROM_PEER, 2, EITHER},
    {"sendrecv", sendrecv, FROM_PEER, 1, EITHER},
    {"isend", isend, FROM_PEER, 1, EITHER},
    {"window", one_way_window, ONE_WAY, 1, 0},
    {"irecv-send", irecv_send, FROM_PEER, 1, 0},
    {"send-kernel", ping_pong_with_kernel, FROM_PEER, 2, 0},
    {"isend-kernel", isend_then_kernel, FROM_PEER, 1, 0},
    {"overlap", overlap, FROM_PEER, 1, 0},
    {"overlap-messages", overlap_messages, FROM_PEER, 1, 0},
    {"persistent", persistent, FROM_PEER, 1, EITHER},
    {"self-sendrecv", self_sendrecv, LOCAL, 1, ON_GPU},
    {"self-isend", self_isend, LOCAL, 1, ON_GPU},
    {"bcast", bcast, FROM_PEER, 2, EITHER},
    {"gather", gather, GATHERED, 1, EITHER},
    {"allgather", allgather, FROM_ALL, 1, EITHER},
    {"alltoall", alltoall, TRANSPOSED, 1, EITHER},
    {"alltoallv", alltoallv, TRANSPOSED, 1, EITHER},
    {"alltoallw", alltoallw, TRANSPOSED, 1, EITHER},
    {"neighbor", neighbor, TRANSPOSED, 1, EITHER},
    {"allreduce", allreduce, SUMMED, 1, ON_HOST},
    {"in-place", allreduce, SUMMED_IN_PLACE, 1, ON_HOST},
    {"iallreduce", iallreduce, SUMMED, 1, ON_HOST},
    {"reduce", reduce, SUMMED_AT_ROOT, 1, 0},
    {"reduce-scatter-block", reduce_scatter_block, SUMMED_IN_PARTS, 1, 0},
    {"reduce-local", reduce_local, SUMMED_LOCALLY, 1, 0},
    {"pack", pack, LOCAL, 2, ON_GPU},
    {"put-get", put_get, FROM_SELF, 2, ON_HOST},
};

const family_t* family_named(const char* name) {
    const family_t *found = families, *end = families + sizeof families / sizeof *families;
    while (found < end && strcmp(name, found->name) != 0) ++found;
    require(found < end, "there is no such family");
    return found;
}

void end_family(void) {
    for (way_t way = PLAIN; way < WAYS; ++way) {
        for (int at = 0; requests[way] && at < 2 * current.layout.count; ++at) {
            if (requests[way][at] != MPI_REQUEST_NULL) MPI_Request_free(&requests[way][at]);
        }
        free(requests[way]);
        requests[way] = NULL;
    }
    if (window != MPI_WIN_NULL) MPI_Win_free(&window);
}
