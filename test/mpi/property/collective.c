#include "collective.h"

static void add_peer(peers_t* peers, int peer) { peers->ranks[peers->count++] = peer; }

static void make_whole(group_t* group) {
    *group = (group_t){.name = "all ranks", .comm = comm.calls};
    for (int peer = 0; peer < ranks; ++peer) add_peer(&group->sources, peer);
    group->destinations = group->sources;
}

static void make_inter(group_t* group) {
    MPI_Comm half;
    *group = (group_t){.name = "an intercommunicator", .is_inter = true};
    MPI_Comm_split(comm.calls, rank % 2, rank, &half);
    MPI_Intercomm_create(half, 0, comm.notes, 1 - rank % 2, 1, &group->comm);
    MPI_Comm_free(&half);
    for (int peer = 1 - rank % 2; peer < ranks; peer += 2) add_peer(&group->sources, peer);
    group->destinations = group->sources;
}

/* No dimension wraps round, so some neighbours are MPI_PROC_NULL. */
static void make_grid(group_t* group) {
    int sizes[2] = {0, 0};
    *group = (group_t){.name = "a grid", .sources.count = 4};
    MPI_Dims_create(ranks, 2, sizes);
    MPI_Cart_create(comm.calls, 2, sizes, (int[]){0, 0}, 0, &group->comm);
    int* peers = group->sources.ranks;
    MPI_Cart_shift(group->comm, 0, 1, &peers[0], &peers[1]);
    MPI_Cart_shift(group->comm, 1, 1, &peers[2], &peers[3]);
    group->destinations = group->sources;
}

/* A star round rank 0, which is its own neighbour too. */
static void make_graph(group_t* group) {
    int ends[MOST_RANKS], edges[2 * MOST_RANKS] = {0};
    for (int node = 0; node < ranks; ++node) {
        edges[node] = node;
        ends[node] = ranks + node;
    }
    *group = (group_t){.name = "a graph"};
    MPI_Graph_create(comm.calls, ranks, ends, edges, 0, &group->comm);
    for (int peer = 0; peer < (rank == 0 ? ranks : 1); ++peer) add_peer(&group->sources, peer);
    group->destinations = group->sources;
}

/* Each rank sends to all higher ones, so its two degrees differ, and one may be zero. */
static void make_directed_graph(group_t* group) {
    static const int weights[MOST_PEERS];
    *group = (group_t){.name = "a directed graph"};
    for (int peer = ranks - 1; peer >= 0; --peer) {
        if (peer != rank) add_peer(peer < rank ? &group->sources : &group->destinations, peer);
    }
    MPI_Dist_graph_create_adjacent(comm.calls, group->sources.count, group->sources.ranks, weights,
                                   group->destinations.count, group->destinations.ranks, weights,
                                   MPI_INFO_NULL, 0, &group->comm);
}

enum { WHOLE, INTER, GRID, GRAPH, DIRECTED_GRAPH, GROUPS };

static const group_t* group_number(int number) {
    static void (*const makers[GROUPS])(group_t*) = {make_whole, make_inter, make_grid, make_graph,
                                                     make_directed_graph};
    static _Thread_local group_t groups[GROUPS];
    if (!groups[number].name) makers[number](&groups[number]);
    describe(" on %s;", groups[number].name);
    return &groups[number];
}

const group_t* whole_group(void) { return group_number(WHOLE); }

const group_t* draw_group(void) {
    return group_number(one_in(shared, 4) && ranks > 1 ? INTER : WHOLE);
}

const group_t* draw_neighbourhood(void) {
    return group_number(between(shared, GRID, DIRECTED_GRAPH));
}

role_t role_in(const group_t* group, int root) {
    if (!group->is_inter) return (role_t){root, rank == root, true};
    if (rank % 2 != root % 2) return (role_t){root / 2, false, true};
    return (role_t){rank == root ? MPI_ROOT : MPI_PROC_NULL, rank == root, false};
}

manner_t draw_manner(bool may_restart) {
    const form_t form = (form_t)between(shared, BLOCKING, PERSISTENT);
    if (STOCK_RESTARTS_NO_COLLECTIVES) may_restart = false;
    return (manner_t){form, form == PERSISTENT && may_restart ? between(shared, 1, 3) : 1};
}

void run_collective(manner_t manner, post_t* post, const void* call,
                    void (*tidy)(const void* call)) {
    const form_t form = manner.form;
    const areas_t checked_at_once = {0, tidy ? 0 : area_count()};
    requests_t requests = {.only_common_ways =
                               STOCK_MISREADS_PERSISTENT_COLLECTIVES && form == PERSISTENT};
    describe(" %s", form_names[form]);
    post(call, form, add_request(&requests, checked_at_once, NO_STATUS));
    for (int start = 0; start < manner.starts; ++start) {
        if (form == PERSISTENT) start_all(&requests);
        if (form != BLOCKING) complete(&requests);
        if (tidy) tidy(call);
        if (tidy || form == BLOCKING) check_all_areas();
    }
    free_all(&requests);
}
