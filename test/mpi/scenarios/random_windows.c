/* The property of one-sided calls, whose window is host memory. */
#include "../property/operations.h"
#include "../property/requests.h"

enum { MOST_ACCESSES = 2, PART_SIZE = 1 << 20 }; /* each access has its own part of the window */

static MPI_Win window;
static char* exposed;
static bool is_own_memory;

typedef struct {
    operand_t origin, result, compared;
    int target;
    MPI_Aint offset;
    const shape_t* shape; /* at the target */
    MPI_Op op;
} access_t;

#define TARGET a->target, a->offset, a->shape->count, a->shape->type
#define DEFINE_ACCESS(name, requested_name, ...)                                 \
    static void post_##name(const access_t* a, MPI_Request* request) {           \
        if (request) EITHER(MPI_##requested_name, __VA_ARGS__, window, request); \
        if (!request) EITHER(MPI_##name, __VA_ARGS__, window);                   \
    }

DEFINE_ACCESS(Put, Rput, OPERAND(a->origin), TARGET)
DEFINE_ACCESS(Get, Rget, OPERAND(a->result), TARGET)
DEFINE_ACCESS(Accumulate, Raccumulate, OPERAND(a->origin), TARGET, a->op)
DEFINE_ACCESS(Get_accumulate, Rget_accumulate, OPERAND(a->origin), OPERAND(a->result), TARGET,
              a->op)

static void post_Fetch_and_op(const access_t* a, MPI_Request* request) {
    (void)request;
    MPI_Fetch_and_op(a->origin.address, a->result.address, a->shape->type, a->target, a->offset,
                     a->op, window);
}

static void post_Compare_and_swap(const access_t* a, MPI_Request* request) {
    (void)request;
    MPI_Compare_and_swap(a->origin.address, a->compared.address, a->result.address, a->shape->type,
                         a->target, a->offset, window);
}

typedef struct {
    const char* name;
    void (*post)(const access_t*, MPI_Request*);
    bool writes, reads, combines, takes_one, compares;
} call_t;

#define NAMED(call) .name = #call, .post = post_##call
static const call_t calls[] = {
    {NAMED(Put), .writes = true},
    {NAMED(Get), .reads = true},
    {NAMED(Accumulate), .writes = true, .combines = true},
    {NAMED(Get_accumulate), .writes = true, .reads = true, .combines = true},
    {NAMED(Fetch_and_op), .writes = true, .reads = true, .combines = true, .takes_one = true},
    {NAMED(Compare_and_swap), .writes = true, .reads = true, .takes_one = true, .compares = true},
};

/* Synchronisation. After `finish`, the origin's buffers are its own again. */

static MPI_Group group_of(int member) {
    MPI_Group all, one;
    MPI_Comm_group(comm.calls, &all);
    MPI_Group_incl(all, 1, &member, &one);
    MPI_Group_free(&all);
    return one;
}

static void post_and_start(int target) {
    MPI_Group origins = group_of((2 * rank + ranks - target) % ranks), targets = group_of(target);
    MPI_Win_post(origins, 0, window);
    MPI_Win_start(targets, 0, window);
    MPI_Group_free(&origins);
    MPI_Group_free(&targets);
}

#define STEP_OF_EPOCH(name, call) \
    static void name(__attribute__((unused)) int target) { call; }

STEP_OF_EPOCH(first_fence, MPI_Win_fence(MPI_MODE_NOPRECEDE, window))
STEP_OF_EPOCH(last_fence, MPI_Win_fence(MPI_MODE_NOSUCCEED, window))
STEP_OF_EPOCH(complete_access, MPI_Win_complete(window))
STEP_OF_EPOCH(await_origin, MPI_Win_wait(window))
STEP_OF_EPOCH(lock, MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window))
STEP_OF_EPOCH(unlock, MPI_Win_unlock(target, window))
STEP_OF_EPOCH(lock_all, MPI_Win_lock_all(0, window))
STEP_OF_EPOCH(unlock_all, MPI_Win_unlock_all(window))
STEP_OF_EPOCH(flush, MPI_Win_flush(target, window))
STEP_OF_EPOCH(flush_all, MPI_Win_flush_all(window))
STEP_OF_EPOCH(flush_local, MPI_Win_flush_local(target, window))
STEP_OF_EPOCH(flush_local_all, MPI_Win_flush_local_all(window))

typedef struct {
    const char* name;
    void (*open)(int), (*finish)(int), (*close)(int);
    bool is_passive;
} epoch_t;

static const epoch_t epochs[] = {
    {"fence", first_fence, last_fence, NULL, false},
    {"complete", post_and_start, complete_access, await_origin, false},
    {"unlock", lock, unlock, NULL, true},
    {"unlock_all", lock_all, unlock_all, NULL, true},
    {"flush", lock, flush, unlock, true},
    {"flush_all", lock_all, flush_all, unlock_all, true},
    {"flush_local", lock_all, flush_local, unlock_all, true},
    {"flush_local_all", lock, flush_local_all, unlock, true},
    {"requests", lock_all, NULL, unlock_all, true},
};

static void write_zero(char* address, void* size) { memset(address, 0, *(size_t*)size); }

/* Every rank draws the same, except for its own buffers. Returns the part of the window. */
static span_t draw_access(const call_t* call, int part, bool by_request, access_t* access) {
    operation_t operation = {MPI_REPLACE, UNIT(MPI_INT64_T, 8, ANY_BYTES)};
    describe("\n  %s", call->name);
    if (call->combines && !one_in(shared, 4)) operation = draw_scalar_operation();
    if (call->combines && call->reads && one_in(shared, 5)) operation.op = MPI_NO_OP;
    bool is_plain = call->takes_one ||
                    (STOCK_COMPLETES_ACCESSES_EARLY && (by_request || call->reads)) ||
                    (STOCK_MISHANDLES_TYPES_IN_OWN_WINDOWS && is_own_memory);
    signature_t signature = {operation.unit, 1};
    if (call->combines && !call->takes_one)
        signature = draw_signature_of(operation.unit, 128 * KIB);
    if (!call->combines && !call->takes_one)
        signature = (is_plain ? draw_dense_signature : draw_signature)(128 * KIB);
    if (STOCK_COPIES_LONG_TYPES_BADLY && has_gaps(signature.unit)) signature.units %= 4000;
    is_plain |= STOCK_COPIES_LONG_TYPES_BADLY && size_of(signature) > 64 * (int)KIB;
    operand_t (*draw_buffer)(signature_t) = is_plain         ? plain_operand
                                            : call->combines ? draw_operand_in_one_area
                                                             : draw_operand;
    access->op = operation.op;
    access->shape = is_plain ? plain_shape(signature) : draw_shape(shared, signature);
    const span_t span = span_of(access->shape->type, access->shape->count);
    const MPI_Aint start = part * PART_SIZE + (span.first < 0 ? 0 : span.first);
    access->offset = start - span.first;
    REQUIRE(start + span.size <= (part + 1) * PART_SIZE, "the window is too small");
    draw_contents(exposed + start, (size_t)span.size, own, signature.unit.contents);

    static shape_t nothing = {0, MPI_BYTE, false};
    access->origin = (operand_t){.shape = &nothing};
    if (call->writes && operation.op != MPI_NO_OP) access->origin = draw_buffer(signature);
    if (call->reads) access->result = draw_buffer(signature);
    if (call->compares) access->compared = draw_buffer(signature);
    if (call->compares && one_in(shared, 2)) {
        size_t size = sizeof(int64_t);
        write_zero(exposed + start, &size);
        edit_area(access->compared.areas.first, access->compared.address, write_zero, &size);
    }
    return (span_t){start, span.size};
}

static void access_a_window(void) {
    const epoch_t* epoch = &ONE_OF(shared, epochs);
    while (STOCK_FLUSHES_NO_READS_LOCALLY && strstr(epoch->name, "local"))
        epoch = &ONE_OF(shared, epochs);
    const int count = between(shared, 1, MOST_ACCESSES);
    const int target = (rank + below(shared, ranks)) % ranks;
    const call_t* chosen[MOST_ACCESSES];
    access_t accesses[MOST_ACCESSES];
    span_t parts[MOST_ACCESSES];
    requests_t requests = {0};
    MPI_Request* handles[MOST_ACCESSES] = {NULL};
    describe(" to %d, ended by %s", target, epoch->name);
    for (int at = 0; at < count; ++at) {
        const int first_area = area_count();
        do chosen[at] = &ONE_OF(shared, calls);
        while (!epoch->finish && chosen[at]->takes_one);
        accesses[at].target = target;
        parts[at] = draw_access(chosen[at], at, !epoch->finish, &accesses[at]);
        const areas_t areas = {first_area, area_count()};
        if (!epoch->finish) handles[at] = add_request(&requests, areas, NO_STATUS);
        /* A request may also be left until the epoch's own call has completed its access. */
        if (epoch->finish && epoch->is_passive && !chosen[at]->takes_one && one_in(own, 4)) {
            handles[at] = add_request(&requests, areas, NO_STATUS);
        }
    }

    MPI_Barrier(comm.notes);
    epoch->open(target);
    for (int at = 0; at < count; ++at) chosen[at]->post(&accesses[at], handles[at]);
    if (epoch->finish) {
        epoch->finish(target);
        check_all_areas();
    }
    complete(&requests);
    if (epoch->close) epoch->close(target);
    MPI_Barrier(comm.notes);

    lock(rank);
    for (int at = 0; at < count; ++at) {
        observe_bytes("the window's checksum", exposed + parts[at].first, (size_t)parts[at].size);
    }
    unlock(rank);
}

static void on_error(MPI_Win* where, int* code, ...) {
    (void)where;
    handle_error(*code);
}

static void run_on_the_window(const char* cases) {
    MPI_Errhandler handler;
    MPI_Win_create_errhandler(on_error, &handler);
    MPI_Win_set_errhandler(window, handler);
    MPI_Errhandler_free(&handler);
    run_cases(cases, access_a_window);
    MPI_Win_free(&window);
}

/* An MPI takes other paths for memory that it has allocated than for the program's. */
SCENARIO(random_accesses) {
    is_own_memory = false;
    MPI_Win_allocate(MOST_ACCESSES * PART_SIZE, 1, MPI_INFO_NULL, world, &exposed, &window);
    run_on_the_window(argument);
}

SCENARIO(random_accesses_of_own_memory) {
    is_own_memory = true;
    exposed = allocate(HOST, MOST_ACCESSES * PART_SIZE).data;
    MPI_Win_create(exposed, MOST_ACCESSES * PART_SIZE, 1, MPI_INFO_NULL, world, &window);
    run_on_the_window(argument);
    free(exposed);
}
