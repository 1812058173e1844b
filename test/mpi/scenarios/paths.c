/* Which path a message takes. Only the simulated driver counts copies. */
#include "../harness/transfer.h"

/* Open MPI's smcuda calls this for each fragment that it fills. */
static bool counting;
static uint64_t fragments;
__attribute__((visibility("default"))) int opal_convertor_pack(void* convertor, void* vectors,
                                                               uint32_t* count, size_t* size) {
    static __typeof__(&opal_convertor_pack) known;
    __typeof__(known) original = __atomic_load_n(&known, __ATOMIC_RELAXED);
    if (!original) original = dlsym(RTLD_NEXT, "opal_convertor_pack");
    __atomic_store_n(&known, original, __ATOMIC_RELAXED);
    Dl_info caller;
    if (counting && dladdr(__builtin_return_address(0), &caller)) {
        fragments += strstr(caller.dli_fname, "smcuda") != NULL;
    }
    return original(convertor, vectors, count, size);
}

/* Of all ranks together. */
typedef struct {
    uint64_t fragments, imported, staged;
} totals_t;

static totals_t count_transfer(buffer_t buffer) {
    fragments = 0;
    counting = true;
    const copies_t copies = transfer(buffer, 0);
    counting = false;
    totals_t totals = {fragments, copies.imported, copies.staged};
    MPI_Allreduce(MPI_IN_PLACE, &totals, 3, MPI_UINT64_T, MPI_SUM, world);
    return totals;
}

/* The first two may be staged while the ranks agree on IPC. */
static void name_ob1_path(const char* kinds, size_t size) {
    const kind_t from = take_kind(&kinds), to = take_kind(&kinds);
    const buffer_t buffer = allocate(rank == 0 ? from : rank == 1 ? to : HOST, size);
    totals_t totals;
    for (int round = 0; round < 3; ++round) totals = count_transfer(buffer);
    const char* length = size == SHORT ? "short" : "long";
    const char* path = !is_simulated() ? "IPC or sm" : totals.imported == size ? "IPC" : "sm";
    if (totals.fragments == 0) {
        say("%s to %s, %s: %s", name_of(from), name_of(to), length, path);
    } else {
        say("%s to %s, %s: %d smcuda fragments", name_of(from), name_of(to), length,
            (int)totals.fragments);
    }
}

/* long-path:FROM,TO and short-path:FROM,TO, for ob1. */
SCENARIO(long_path) { name_ob1_path(argument, LONG); }
SCENARIO(short_path) { name_ob1_path(argument, SHORT); }

/* Says how many times a long message was copied. */
SCENARIO_FOR_KINDS(copies) {
    const size_t size = 2 * LONG;
    agree_on_ipc();
    const totals_t totals = count_transfer(allocate(kind, size));
    say("%s: %g imported, %g staged", name_of(kind), (double)totals.imported / (double)size,
        (double)totals.staged / (double)size);
}

/* The receiver can map a sender's device memory, whatever its own is. */
SCENARIO_FOR_KINDS(ipc_into) {
    const buffer_t buffer = allocate(rank == 0 ? DEVICE : kind, LONG);
    REQUIRE(transfer(buffer, 0).staged == 0, "device memory was staged");
    release(buffer);
}

/* Each rank sends from the GPU to itself, and then only host messages to its peer. */
SCENARIO(ipc_after_host_messages) {
    const buffer_t buffer = allocate(DEVICE, LONG);
    MPI_Sendrecv(buffer.data, SHORT, MPI_BYTE, rank, 0, buffer.data + MIB, SHORT, MPI_BYTE, rank, 0,
                 world, MPI_STATUS_IGNORE);
    for (int round = 0; round < 20; ++round) MPI_Barrier(world);
    REQUIRE(count_transfer(buffer).imported >= LONG, "the message did not go by IPC");
}

/* In Open MPI 4.1, ob1's handler of short messages is told which transport has brought each. */
typedef void handler_t(void* transport, uint8_t tag, void* fragment, void* data);
static handler_t* match;
static void* last_transport;

static void note_transport(void* transport, uint8_t tag, void* fragment, void* data) {
    last_transport = transport;
    match(transport, tag, fragment, data);
}

SCENARIO(ompi4_transport) {
    enum { MATCH_TAG = 0x41 };
    struct {
        handler_t* handler;
        void* data;
    }* handlers = dlsym(RTLD_DEFAULT, "mca_btl_base_active_message_trigger");
    REQUIRE(handlers, "Open MPI has no table of handlers");
    match = handlers[MATCH_TAG].handler;
    handlers[MATCH_TAG].handler = note_transport;
    const buffer_t buffer = allocate(HOST, SHORT);
    for (int round = 0; round < 100; ++round) round_trip(buffer);
    release(buffer);
    Dl_info symbol;
    REQUIRE(dladdr(last_transport, &symbol) && symbol.dli_sname, "the transport has no name");
    say("short host messages went by %s", strrchr(symbol.dli_sname, '_') + 1);
}
