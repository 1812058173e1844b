/* A profiling tool that prints some calls, with their buffers, counts and the sizes of their types.
 * MPI_Pcontrol(1, out, in) turns it on, and names two buffers. */
#include <mpi.h>
#include <stdarg.h>
#include <stdio.h>

static int is_on;
static const void *out, *in;

int MPI_Pcontrol(const int level, ...) {
    va_list buffers;
    va_start(buffers, level);
    is_on = level;
    if (is_on) out = va_arg(buffers, void*);
    if (is_on) in = va_arg(buffers, void*);
    va_end(buffers);
    return MPI_SUCCESS;
}

static void print(const char* name, const void* buffer, int count, MPI_Datatype type) {
    MPI_Aint lower = 0, extent = 0;
    if (!is_on) return;
    if (!buffer) {
        printf("tool: %s\n", name);
        return;
    }
    PMPI_Type_get_extent(type, &lower, &extent);
    const char* which = buffer == out ? "out" : buffer == in ? "in" : "another buffer";
    printf("tool: %s %s, %d x %ld\n", name, which, count, (long)extent);
}

#define WATCH(name, parameters, arguments, ...) \
    int MPI_##name parameters {                 \
        print(#name, __VA_ARGS__);              \
        return PMPI_##name arguments;           \
    }
#define NO_BUFFER NULL, 0, MPI_BYTE

/* clang-format off */
WATCH(Send, (const void* data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm),
      (data, count, type, to, tag, comm), data, count, type)
WATCH(Isend, (const void* data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm,
              MPI_Request* request),
      (data, count, type, to, tag, comm, request), data, count, type)
WATCH(Irecv, (void* data, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm,
              MPI_Request* request),
      (data, count, type, from, tag, comm, request), data, count, type)
WATCH(Sendrecv, (const void* data, int count, MPI_Datatype type, int to, int tag, void* room,
                 int most, MPI_Datatype its_type, int from, int its_tag, MPI_Comm comm,
                 MPI_Status* status),
      (data, count, type, to, tag, room, most, its_type, from, its_tag, comm, status),
      data, count, type)
WATCH(Allreduce, (const void* data, void* result, int count, MPI_Datatype type, MPI_Op op,
                  MPI_Comm comm),
      (data, result, count, type, op, comm), data, count, type)
WATCH(Wait, (MPI_Request* request, MPI_Status* status), (request, status), NO_BUFFER)
WATCH(Test, (MPI_Request* request, int* done, MPI_Status* status), (request, done, status), NO_BUFFER)
WATCH(Type_commit, (MPI_Datatype* type), (type), NO_BUFFER)
WATCH(Type_free, (MPI_Datatype* type), (type), NO_BUFFER)
WATCH(Type_size, (MPI_Datatype type, int* size), (type, size), NO_BUFFER)
WATCH(Comm_rank, (MPI_Comm comm, int* rank), (comm, rank), NO_BUFFER)
/* clang-format on */
