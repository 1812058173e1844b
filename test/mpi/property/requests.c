#include "requests.h"

#include <sched.h>

const char* const form_names[] = {"blocking", "non-blocking", "persistent"};

MPI_Request* add_request(requests_t* requests, areas_t areas, status_part_t part) {
    REQUIRE(requests->count + 2 <= MOST_REQUESTS, "the case has too many requests");
    if (one_in(own, 5)) requests->handles[requests->count++] = MPI_REQUEST_NULL;
    requests->about[requests->count].areas = areas;
    requests->about[requests->count].part = part;
    requests->handles[requests->count] = MPI_REQUEST_NULL;
    return &requests->handles[requests->count++];
}

void start_all(requests_t* requests) {
    const bool together = one_in(own, 2);
    describe(together ? " Startall" : " Start");
    for (int first = 0, end = 0; first < requests->count; first = end + 1) {
        for (end = first; end < requests->count && requests->handles[end] != MPI_REQUEST_NULL;) {
            if (!together) MPI_Start(&requests->handles[end]);
            ++end;
        }
        if (together && end > first) MPI_Startall(end - first, &requests->handles[first]);
    }
}

void free_all(requests_t* requests) {
    for (int at = 0; at < requests->count; ++at) {
        if (requests->handles[at] != MPI_REQUEST_NULL) MPI_Request_free(&requests->handles[at]);
    }
}

MPI_Status* draw_status(void) {
    return one_in(own, 3) ? MPI_STATUS_IGNORE : scratch(MOST_REQUESTS * sizeof(MPI_Status));
}

void observe_status(const MPI_Status* status, status_part_t part) {
    if (status == MPI_STATUS_IGNORE || part == NO_STATUS) return;
    int cancelled = 0, bytes = 0;
    if (part != ONLY_COUNT) MPI_Test_cancelled(status, &cancelled);
    observe("whether it was cancelled", cancelled);
    if (cancelled || part == ONLY_CANCELLED) return;
    MPI_Get_count(status, MPI_BYTE, &bytes);
    observe("the count of bytes", bytes);
    if (part == ONLY_COUNT) return;
    observe("the source", status->MPI_SOURCE);
    observe("the tag", status->MPI_TAG);
}

/* The arguments of one call. It finds `found` to be 1, and `indices` to begin with an open request
 * or, for a call that takes all, to count up. It leaves in them what has completed. */
typedef struct {
    int count;
    MPI_Request* handles;
    int found, indices[MOST_REQUESTS];
    MPI_Status* statuses;
} call_t;

#define WAY(name, ...) \
    static int by_##name(call_t* c) { return MPI_##name(__VA_ARGS__, c->statuses); }

WAY(Wait, &c->handles[*c->indices])
WAY(Test, &c->handles[*c->indices], &c->found)
WAY(Request_get_status, c->handles[*c->indices], &c->found)
WAY(Waitall, c->count, c->handles)
WAY(Testall, c->count, c->handles, &c->found)
WAY(Waitany, c->count, c->handles, c->indices)
WAY(Testany, c->count, c->handles, c->indices, &c->found)
WAY(Waitsome, c->count, c->handles, &c->found, c->indices)
WAY(Testsome, c->count, c->handles, &c->found, c->indices)
#define HAS_MPI_4_1 (MPI_VERSION * 10 + MPI_SUBVERSION >= 41)
#if HAS_MPI_4_1
WAY(Request_get_status_all, c->count, c->handles, &c->found)
WAY(Request_get_status_any, c->count, c->handles, c->indices, &c->found)
WAY(Request_get_status_some, c->count, c->handles, &c->found, c->indices)
#endif

typedef struct {
    const char* name;
    int (*call)(call_t*);
    bool takes_all, only_looks, is_common;
} way_t;

#define NAMED(way) .name = #way, .call = by_##way
static const way_t ways[] = {
    {NAMED(Wait), .is_common = true},
    {NAMED(Test), .is_common = true},
    {NAMED(Request_get_status), .only_looks = true},
    {NAMED(Waitall), .takes_all = true, .is_common = true},
    {NAMED(Testall), .takes_all = true},
    {NAMED(Waitany)},
    {NAMED(Testany)},
    {NAMED(Waitsome)},
    {NAMED(Testsome)},
#if HAS_MPI_4_1
    {NAMED(Request_get_status_all), .takes_all = true, .only_looks = true},
    {NAMED(Request_get_status_any), .only_looks = true},
    {NAMED(Request_get_status_some), .only_looks = true},
#endif
};

typedef struct {
    bool is_open[MOST_REQUESTS];
    MPI_Status statuses[MOST_REQUESTS];
    int error;
} progress_t;

static void call_once(const way_t* way, requests_t* requests, int open, MPI_Status* statuses,
                      progress_t* progress) {
    call_t call = {requests->count, requests->handles, 1, {0}, statuses};
    for (int at = 0; at < call.count; ++at) call.indices[at] = way->takes_all ? at : open;
    const int code = way->call(&call);
    if (code != MPI_SUCCESS) progress->error = code;
    if (way->takes_all && call.found) call.found = call.count;
    if (call.found == 0) sched_yield();
    REQUIRE(call.found >= 0 && call.found <= call.count, "an open request was overlooked");
    for (int at = 0; at < call.found; ++at) {
        const int index = call.indices[at];
        REQUIRE(index >= 0 && index < call.count, "the index is %d", index);
        REQUIRE(way->takes_all || progress->is_open[index], "request %d completed twice", index);
        if (!progress->is_open[index]) continue;
        progress->is_open[index] = false;
        if (statuses != MPI_STATUS_IGNORE) progress->statuses[index] = statuses[at];
        check_areas(requests->about[index].areas);
        if (!way->only_looks) continue;
        const int later = MPI_Wait(&requests->handles[index], MPI_STATUS_IGNORE);
        if (later != MPI_SUCCESS) progress->error = later;
    }
}

void complete(requests_t* requests) {
    const way_t* way = &ONE_OF(own, ways);
    while (requests->only_common_ways && !way->is_common) way = &ONE_OF(own, ways);
    MPI_Status* statuses = draw_status();
    while (STOCK_LOSES_ERRORS_WITHOUT_STATUS && requests->must_fail &&
           statuses == MPI_STATUS_IGNORE) {
        statuses = draw_status();
    }
    progress_t progress = {.error = MPI_SUCCESS};
    describe(" %s%s;", way->name, statuses == MPI_STATUS_IGNORE ? " without a status" : "");
    for (int at = 0; at < requests->count; ++at) {
        progress.is_open[at] = requests->handles[at] != MPI_REQUEST_NULL;
    }
    if (requests->must_fail) allow_errors();
    for (int at = requests->count - 1; at >= 0; --at) {
        while (progress.is_open[at]) call_once(way, requests, at, statuses, &progress);
    }
    observe_error(progress.error);
    for (int at = 0; at < requests->count; ++at) {
        observe("whether a request is null", requests->handles[at] == MPI_REQUEST_NULL);
        if (statuses == MPI_STATUS_IGNORE) continue;
        observe_status(&progress.statuses[at], requests->about[at].part);
        if (class_of(progress.error) != MPI_ERR_IN_STATUS) continue;
        observe("a status's error class", class_of(progress.statuses[at].MPI_ERROR));
    }
}
