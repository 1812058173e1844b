/* A case's requests, and every way to complete them. */
#ifndef MLC_TEST_REQUESTS_H
#define MLC_TEST_REQUESTS_H

#include "operands.h"

enum { MOST_REQUESTS = 20 };

typedef enum { BLOCKING, NON_BLOCKING, PERSISTENT } form_t;
extern const char* const form_names[];

/* How much of a status is defined. */
typedef enum { NO_STATUS, ONLY_CANCELLED, ONLY_COUNT, WHOLE_STATUS } status_part_t;

typedef struct {
    int count;
    MPI_Request handles[MOST_REQUESTS];
    struct {
        areas_t areas;
        status_part_t part;
    } about[MOST_REQUESTS];
    bool must_fail;
    bool only_common_ways; /* MPI_Wait, MPI_Test and MPI_Waitall */
} requests_t;

/* Returns where a call is to write the handle. Null requests are mixed in. */
MPI_Request* add_request(requests_t* requests, areas_t areas, status_part_t part);

/* Starts persistent requests, together or one by one. */
void start_all(requests_t* requests);

/* Checks each request's areas as soon as the MPI says that it is complete, and observes statuses.
 */
void complete(requests_t* requests);

/* Frees the persistent ones. */
void free_all(requests_t* requests);

/* For a blocking call: a status to pass it, which may be MPI_STATUS_IGNORE. */
MPI_Status* draw_status(void);
void observe_status(const MPI_Status* status, status_part_t part);

#endif
