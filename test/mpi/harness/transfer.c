#include "transfer.h"

static char* failing_entry;

typedef struct {
    buffer_t buffer;
    int sender;
} message_t;

void pass(void* data, size_t count, MPI_Datatype type, int sender) {
    if (rank == sender) MPI_Send(data, (int)count, type, 1 - sender, 0, world);
    if (rank == 1 - sender) MPI_Recv(data, (int)count, type, sender, 0, world, MPI_STATUS_IGNORE);
}

void round_trip(buffer_t buffer) {
    for (int sender = 0; sender < 2; ++sender) pass(buffer.data, buffer.size, MPI_BYTE, sender);
}

static copies_t copies_so_far(void) {
    if (!is_simulated()) return (copies_t){0, 0};
    return (copies_t){SIM(imported_bytes)(), SIM(staged_bytes)()};
}

static void* pass_message(void* argument) {
    const message_t* message = argument;
    pass(message->buffer.data, message->buffer.size, MPI_BYTE, message->sender);
    return NULL;
}

static copies_t deliver(message_t message, bool new_thread) {
    const uint32_t seed = new_seed();
    if (rank == message.sender) fill(message.buffer, seed);
    if (failing_entry) SIM(fail)(failing_entry, 1, cudaErrorInvalidValue);
    const copies_t before = copies_so_far();
    if (new_thread) {
        on_a_new_thread(pass_message, &message);
    } else {
        pass_message(&message);
    }
    const copies_t after = copies_so_far();
    if (rank < 2) expect_pattern(message.buffer, seed);
    return (copies_t){after.imported - before.imported, after.staged - before.staged};
}

copies_t transfer(buffer_t buffer, int sender) {
    return deliver((message_t){buffer, sender}, false);
}

void transfer_on_a_new_thread(buffer_t buffer, int sender) {
    deliver((message_t){buffer, sender}, true);
}

void exchange(buffer_t buffer) {
    const buffer_t end = part_of(buffer, buffer.size - SHORT, SHORT);
    for (int turn = 0; turn < 4; ++turn) transfer(turn < 2 ? end : buffer, turn % 2);
}

/* The buffer stays, so that no peer is left with a mapping of freed memory. */
void agree_on_ipc(void) {
    const buffer_t buffer = allocate(DEVICE, LONG);
    for (int round = 0; round < 2; ++round) round_trip(buffer);
}

void fail_in_transfers(const char* entry) { failing_entry = strdup(entry); }
