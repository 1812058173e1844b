/* Properties of point-to-point calls. */
#include <sched.h>

#include "../property/requests.h"

#define LONGEST MIB

typedef struct {
    int sender, receiver, tag;
    signature_t sent, room;
} message_t;

/* A third of the receives have room to spare. */
static signature_t draw_room(signature_t sent) {
    return with_units(sent,
                      sent.units + (one_in(shared, 3) ? between(shared, 1, 9 + sent.units) : 0));
}

static message_t draw_message(int tag) {
    message_t message = {.sender = below(shared, ranks), .tag = tag};
    const bool to_self = one_in(shared, 4) || ranks == 1;
    message.receiver = (message.sender + (to_self ? 0 : between(shared, 1, ranks - 1))) % ranks;
    describe("\n  from %d to %d,", message.sender, message.receiver);
    message.sent = draw_signature(LONGEST);
    message.room = draw_room(message.sent);
    return message;
}

/* An empty message may also be some elements of an empty type. */
static operand_t draw_buffer(signature_t signature) {
    if (signature.units > 0 || one_in(own, 2)) return draw_operand(signature);
    MPI_Datatype empty;
    MPI_Type_contiguous(0, MPI_INT, &empty);
    return lay_out(shape_of(empty), 1, signature.unit);
}

static form_t draw_form(message_t message, bool may_block) {
    const bool may_persist = message.sender != MPI_PROC_NULL || !STOCK_LOSES_PERSISTENT_NULL_PEERS;
    return (form_t)between(own, may_block ? BLOCKING : NON_BLOCKING,
                           may_persist ? PERSISTENT : NON_BLOCKING);
}

/* Sending */

typedef enum { STANDARD, SYNCHRONOUS, BUFFERED, READY } send_mode_t;

#define DEFINE_SEND(name, non_blocking_name)                                                    \
    static int post_##name(form_t form, operand_t out, int to, int tag, MPI_Request* request) { \
        describe(" %s " #name, form_names[form]);                                               \
        if (form == BLOCKING) return EITHER(MPI_##name, OPERAND(out), to, tag, comm.calls);     \
        if (form == PERSISTENT) {                                                               \
            return EITHER(MPI_##name##_init, OPERAND(out), to, tag, comm.calls, request);       \
        }                                                                                       \
        return EITHER(MPI_##non_blocking_name, OPERAND(out), to, tag, comm.calls, request);     \
    }

DEFINE_SEND(Send, Isend)
DEFINE_SEND(Ssend, Issend)
DEFINE_SEND(Bsend, Ibsend)
DEFINE_SEND(Rsend, Irsend)

static __typeof__(post_Send)* const sends[] = {post_Send, post_Ssend, post_Bsend, post_Rsend};

/* It must come before the first buffered send. MPI_Finalize detaches the buffer. */
SCENARIO(attach_buffer) { MPI_Buffer_attach(allocate(HOST, 64 * MIB).data, 64 * (int)MIB); }

static void send_somehow(message_t message, bool is_received, requests_t* requests) {
    const send_mode_t mode = (send_mode_t)below(own, is_received ? READY + 1 : READY);
    const bool may_block = is_received || mode == BUFFERED || message.receiver != rank;
    const form_t form = draw_form(message, may_block);
    const operand_t out = draw_buffer(message.sent);
    MPI_Request* request =
        form == BLOCKING ? NULL : add_request(requests, out.areas, ONLY_CANCELLED);
    sends[mode](form, out, message.receiver, message.tag, request);
    maybe_free_type(out);
    if (form == PERSISTENT) MPI_Start(request);
    if (form == BLOCKING) check_areas(out.areas);
}

/* Receiving */

static int post_receive(form_t form, operand_t in, int from, int tag, MPI_Request* request,
                        MPI_Status* status) {
    describe(" %s Recv", form_names[form]);
    if (form == BLOCKING) return EITHER(MPI_Recv, OPERAND(in), from, tag, comm.calls, status);
    if (form == NON_BLOCKING) return EITHER(MPI_Irecv, OPERAND(in), from, tag, comm.calls, request);
    return EITHER(MPI_Recv_init, OPERAND(in), from, tag, comm.calls, request);
}

static int probe_and_receive(form_t form, operand_t in, int from, int tag, MPI_Request* request,
                             MPI_Status* status) {
    MPI_Message matched;
    MPI_Status* probed = draw_status();
    describe(" %s Mrecv", form_names[form]);
    if (one_in(own, 2)) {
        MPI_Mprobe(from, tag, comm.calls, &matched, probed);
    } else {
        for (int found = 0; !found; sched_yield()) {
            MPI_Improbe(from, tag, comm.calls, &found, &matched, probed);
        }
    }
    observe_status(probed, WHOLE_STATUS);
    if (form == BLOCKING) return EITHER(MPI_Mrecv, OPERAND(in), &matched, status);
    return EITHER(MPI_Imrecv, OPERAND(in), &matched, request);
}

/* Returns the call's error code. `request` is left alone by a blocking one. */
static int receive_in_form(form_t form, bool may_block, operand_t in, message_t message,
                           MPI_Request* request, MPI_Status* status) {
    const int wildcard = message.sender == MPI_PROC_NULL ? -1 : below(own, 5);
    const int from = wildcard == 0 ? MPI_ANY_SOURCE : message.sender;
    const int tag = wildcard == 1 ? MPI_ANY_TAG : message.tag;
    const bool probes = may_block && form != PERSISTENT && one_in(own, 3);
    const int code =
        (probes ? probe_and_receive : post_receive)(form, in, from, tag, request, status);
    if (form == PERSISTENT) MPI_Start(request);
    return code;
}

static void receive_somehow(message_t message, bool may_block, requests_t* requests) {
    const form_t form = draw_form(message, may_block);
    const operand_t in = draw_buffer(message.room);
    MPI_Status* status = draw_status();
    MPI_Request* request = form == BLOCKING ? NULL : add_request(requests, in.areas, WHOLE_STATUS);
    receive_in_form(form, may_block, in, message, request, status);
    maybe_free_type(in);
    if (form != BLOCKING) return;
    check_areas(in.areas);
    observe_status(status, WHOLE_STATUS);
}

/* Several messages between any ranks, a rank and itself included, in every mode and either order.
 */
PROPERTY(random_messages) {
    requests_t requests = {0};
    for (int tag = between(shared, 1, 4); tag > 0; --tag) {
        const message_t message = draw_message(tag);
        const bool receive_first = one_in(shared, 2);
        if (receive_first && rank == message.receiver) {
            receive_somehow(message, false, &requests);
            send_note(message.sender);
        }
        if (rank == message.sender) {
            if (receive_first) await_note(message.receiver);
            send_somehow(message, receive_first, &requests);
        }
        if (!receive_first && rank == message.receiver) receive_somehow(message, true, &requests);
    }
    complete(&requests);
    free_all(&requests);
}

PROPERTY(random_null_peers) {
    const signature_t signature = draw_signature(LONGEST);
    const message_t message = {MPI_PROC_NULL, MPI_PROC_NULL, 1, signature, signature};
    requests_t requests = {0};
    send_somehow(message, true, &requests);
    receive_somehow(message, true, &requests);
    complete(&requests);
    free_all(&requests);
}

/* Each start sends what the buffer holds then. */
PROPERTY(random_restarts) {
    requests_t requests = {0};
    for (int tag = between(shared, 1, 3); tag > 0; --tag) {
        const message_t message = draw_message(tag);
        if (rank == message.sender) {
            const operand_t out = draw_operand(message.sent);
            sends[below(own, STOCK_RESTARTS_STALE_BSEND ? BUFFERED : READY)](
                PERSISTENT, out, message.receiver, tag,
                add_request(&requests, out.areas, ONLY_CANCELLED));
            maybe_free_type(out);
        }
        if (rank == message.receiver) {
            const operand_t in = draw_operand(message.room);
            post_receive(PERSISTENT, in, message.sender, tag,
                         add_request(&requests, in.areas, WHOLE_STATUS), NULL);
            maybe_free_type(in);
        }
    }
    for (int starts = below(shared, 4); starts > 0; --starts) {
        start_all(&requests);
        complete(&requests);
        /* They are inactive now, so this has nothing to write. */
        MPI_Waitall(requests.count, requests.handles, scratch(MOST_REQUESTS * sizeof(MPI_Status)));
    }
    free_all(&requests);
}

/* MPI_Sendrecv and its kin, round a ring or along a line. */
PROPERTY(random_exchanges) {
    const int shift = below(shared, ranks);
    const bool is_ring = !one_in(shared, 4);
    const int to = is_ring || rank + shift < ranks ? (rank + shift) % ranks : MPI_PROC_NULL;
    const int from = is_ring || rank >= shift ? (rank + ranks - shift) % ranks : MPI_PROC_NULL;
    const signature_t sent = draw_signature(LONGEST), room = draw_room(sent);
    const bool replaces = one_in(own, 3) && !(STOCK_REPLACE_SENDS_GAPS && has_gaps(sent.unit));
    describe(" to %d, from %d, %s", to, from, replaces ? "replacing" : "apart");
    const operand_t out = draw_operand(sent), in = replaces ? out : draw_operand(room);
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
    const bool is_derived = out.shape->is_derived || in.shape->is_derived;
    const bool is_alone = to == MPI_PROC_NULL && from == MPI_PROC_NULL;
    if (!one_in(own, 3) && !(STOCK_ISENDRECV_FREES_TYPES && is_derived) &&
        !(STOCK_ISENDRECV_NEEDS_A_PEER && is_alone)) {
        requests_t requests = {0};
        MPI_Request* request =
            add_request(&requests, (areas_t){0, area_count()},
                        STOCK_ISENDRECV_HAS_NO_STATUS ? NO_STATUS : WHOLE_STATUS);
        describe(" Isendrecv");
        if (replaces) {
            EITHER(MPI_Isendrecv_replace, OPERAND(in), to, 1, from, 1, comm.calls, request);
        } else {
            EITHER(MPI_Isendrecv, OPERAND(out), to, 1, OPERAND(in), from, 1, comm.calls, request);
        }
        complete(&requests);
        return;
    }
#endif
    MPI_Status* status = draw_status();
    if (replaces) {
        EITHER(MPI_Sendrecv_replace, OPERAND(in), to, 1, from, 1, comm.calls, status);
    } else {
        EITHER(MPI_Sendrecv, OPERAND(out), to, 1, OPERAND(in), from, 1, comm.calls, status);
    }
    check_all_areas();
    observe_status(status, WHOLE_STATUS);
}

/* A receive is cancelled in time, or too late. One that was persistent still works afterwards. */
PROPERTY(random_cancellations) {
    const message_t message = draw_message(1);
    const bool too_late = one_in(shared, 3);
    const form_t form = (form_t)between(shared, NON_BLOCKING, PERSISTENT);
    requests_t requests = {0};
    MPI_Request* request = NULL;
    if (rank == message.receiver) {
        const operand_t in = draw_operand(message.room);
        request = add_request(&requests, in.areas, WHOLE_STATUS);
        receive_in_form(form, false, in, message, request, NULL);
        if (!too_late) {
            describe(" Cancel");
            MPI_Cancel(request);
            complete(&requests);
            if (form == PERSISTENT) MPI_Start(request);
        }
        send_note(message.sender);
    }
    const bool is_sent = too_late || form == PERSISTENT;
    if (rank == message.sender) {
        await_note(message.receiver);
        if (is_sent) post_Ssend(BLOCKING, draw_operand(message.sent), message.receiver, 1, NULL);
        send_note(message.receiver);
    }
    if (rank == message.receiver) {
        await_note(message.sender);
        if (too_late) MPI_Cancel(request);
        if (is_sent) complete(&requests);
    }
    free_all(&requests);
}

/* One end frees its request at once, and learns from the other that the message has arrived. */
PROPERTY(random_freed_requests) {
    const message_t message = draw_message(1);
    const bool frees_receive = !one_in(shared, 3);
    const form_t form = (form_t)between(own, NON_BLOCKING, PERSISTENT);
    MPI_Request request;
    if (rank == (frees_receive ? message.receiver : message.sender)) {
        const operand_t operand = draw_operand(frees_receive ? message.room : message.sent);
        if (frees_receive) post_receive(form, operand, message.sender, 1, &request, NULL);
        if (!frees_receive) post_Send(form, operand, message.receiver, 1, &request);
        if (form == PERSISTENT) MPI_Start(&request);
        describe(" Request_free");
        MPI_Request_free(&request);
        maybe_free_type(operand);
    }
    if (frees_receive && rank == message.sender) {
        post_Ssend(BLOCKING, draw_operand(message.sent), message.receiver, 1, NULL);
    }
    if (!frees_receive && rank == message.receiver) {
        post_receive(BLOCKING, draw_operand(message.room), message.sender, 1, NULL, draw_status());
    }
    /* The MPI may finish a long message a little after its peer has. */
    const int peer = message.sender + message.receiver - rank;
    if (rank != message.sender && rank != message.receiver) return;
    for (int rounds = size_of(message.sent) <= 256 ? 1 : 8; rounds > 0; --rounds) {
        MPI_Sendrecv(NULL, 0, MPI_BYTE, peer, 0, NULL, 0, MPI_BYTE, peer, 0, comm.notes,
                     MPI_STATUS_IGNORE);
    }
    check_all_areas();
}

static void expect_old_or_new(snapshot_t found, snapshot_t old, snapshot_t new) {
    for (size_t at = 0; at < found.size; ++at) {
        REQUIRE(found.bytes[at] == old.bytes[at] || found.bytes[at] == new.bytes[at],
                "after truncation, byte %zu is neither the buffer's nor the message's", at);
    }
}

static void receive_too_little(message_t message, operand_t in) {
    const form_t form = (form_t)between(own, BLOCKING, NON_BLOCKING);
    requests_t requests = {.must_fail = true};
    MPI_Request* request = add_request(&requests, (areas_t){0, 0}, NO_STATUS);
    allow_errors();
    const int code = receive_in_form(form, true, in, message, request, draw_status());
    if (form == BLOCKING) observe_error(code);
    if (form != BLOCKING) complete(&requests);
}

/* How much of a truncated message an MPI writes depends on its protocol. So a second message brings
 * the part that fits, and shows what the first may have written. */
PROPERTY(random_truncations) {
    message_t message = draw_message(1);
    const bool may_overrun =
        STOCK_OVERRUNS_IN_TRUNCATION && !is_listed("ucx", getenv("OMPI_MCA_pml"));
    if (may_overrun) message.sent.units %= 50;
    const int least = STOCK_MISSES_TRUNCATION_TO_NOTHING;
    message.sent.units += 1 + least;
    message.room = with_units(message.sent, between(shared, least, message.sent.units - 1));
    MPI_Request requests[] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    if (rank == message.sender) {
        operand_t out = plain_operand(message.sent);
        if (may_overrun) out.address = snapshot_of(out.areas).bytes;
        MPI_Isend(OPERAND(out), message.receiver, 1, comm.calls, &requests[0]);
        MPI_Isend(out.address, message.room.units, out.shape->type, message.receiver, 2, comm.calls,
                  &requests[1]);
    }
    if (rank == message.receiver) {
        const operand_t in = draw_operand(message.room);
        const snapshot_t old = snapshot_of(in.areas);
        receive_too_little(message, in);
        const snapshot_t found = snapshot_of(in.areas);
        MPI_Recv(OPERAND(in), message.sender, 2, comm.calls, MPI_STATUS_IGNORE);
        expect_old_or_new(found, old, snapshot_of(in.areas));
    }
    MPI_Waitall(2, requests, scratch(2 * sizeof(MPI_Status)));
}

/* A call with one bad argument fails as it does for host memory, and writes nothing. */
PROPERTY(random_mistakes) {
    const signature_t signature = draw_signature(LONGEST);
    operand_t operand = draw_operand(with_units(signature, signature.units + 3));
    shape_t shape = *operand.shape;
    MPI_Datatype uncommitted;
    MPI_Type_vector(2, 1, 2, MPI_BYTE, &uncommitted);
    int peer = rank, tag = 1;
    const int mistake = below(own, 5);
    switch (mistake) {
        case 0: shape.count = -1; break;
        case 1: shape.type = MPI_DATATYPE_NULL; break;
        case 2: shape.type = uncommitted; break;
        case 3: peer = ranks + 3; break;
        default: tag = -7;
    }
    operand.shape = &shape;
    describe(" mistake %d", mistake);

    /* Open MPI does not check that a persistent send's type is committed. */
    const form_t form = (form_t)below(own, shape.type == uncommitted ? PERSISTENT : PERSISTENT + 1);
    MPI_Request request = MPI_REQUEST_NULL;
    allow_errors();
    const int code = one_in(own, 2)
                         ? sends[below(own, 4)](form, operand, peer, tag, &request)
                         : post_receive(form, operand, peer, tag, &request, draw_status());
    REQUIRE(observe_error(code), "the call succeeded");
    MPI_Type_free(&uncommitted);
}
