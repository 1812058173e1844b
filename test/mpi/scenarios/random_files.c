/* The property of MPI-IO. Each rank has a stretch of one file, in the order of the ranks. */
#include <fcntl.h>
#include <unistd.h>

#include "../property/requests.h"

static MPI_File file;
static int descriptor;

typedef struct {
    operand_t operand;
    MPI_Offset offset;
    MPI_Status* status;
    MPI_Request* request;
} call_t;

#define AT_POINTER file, OPERAND(c->operand)
#define AT_OFFSET file, c->offset, OPERAND(c->operand)

#define DEFINE_WHOLE(name, ...) \
    static void call_##name(const call_t* c) { EITHER(MPI_File_##name, __VA_ARGS__); }
#define DEFINE_SPLIT(name, ...)                                     \
    static void call_##name##_begin(const call_t* c) {              \
        EITHER(MPI_File_##name##_begin, __VA_ARGS__);               \
        MPI_File_##name##_end(file, c->operand.address, c->status); \
    }

#define DEFINE_CALLS(verb)                                 \
    DEFINE_WHOLE(verb, AT_POINTER, c->status)              \
    DEFINE_WHOLE(verb##_at, AT_OFFSET, c->status)          \
    DEFINE_WHOLE(verb##_all, AT_POINTER, c->status)        \
    DEFINE_WHOLE(verb##_at_all, AT_OFFSET, c->status)      \
    DEFINE_WHOLE(verb##_shared, AT_POINTER, c->status)     \
    DEFINE_WHOLE(verb##_ordered, AT_POINTER, c->status)    \
    DEFINE_WHOLE(i##verb, AT_POINTER, c->request)          \
    DEFINE_WHOLE(i##verb##_at, AT_OFFSET, c->request)      \
    DEFINE_WHOLE(i##verb##_all, AT_POINTER, c->request)    \
    DEFINE_WHOLE(i##verb##_at_all, AT_OFFSET, c->request)  \
    DEFINE_WHOLE(i##verb##_shared, AT_POINTER, c->request) \
    DEFINE_SPLIT(verb##_all, AT_POINTER)                   \
    DEFINE_SPLIT(verb##_at_all, AT_OFFSET)                 \
    DEFINE_SPLIT(verb##_ordered, AT_POINTER)

DEFINE_CALLS(read)
DEFINE_CALLS(write)

typedef struct {
    const char* name;
    void (*read)(const call_t*), (*write)(const call_t*);
    bool has_request, takes_turns, may_be_short;
} manner_t;

#define BOTH(prefix, suffix)                                          \
    .name = #prefix "*" #suffix, .read = call_##prefix##read##suffix, \
    .write = call_##prefix##write##suffix
static const manner_t manners[] = {
    {BOTH(, ), .may_be_short = true},
    {BOTH(, _at), .may_be_short = true},
    {BOTH(, _all)},
    {BOTH(, _at_all)},
    {BOTH(, _shared), .takes_turns = true},
    {BOTH(, _ordered)},
    {BOTH(i, ), .has_request = true},
    {BOTH(i, _at), .has_request = true},
    {BOTH(i, _all), .has_request = true},
    {BOTH(i, _at_all), .has_request = true},
    {BOTH(i, _shared), .has_request = true, .takes_turns = true},
    {BOTH(, _all_begin)},
    {BOTH(, _at_all_begin)},
    {BOTH(, _ordered_begin)},
};

static void prepare_file(size_t size) {
    char* bytes = scratch(size);
    if (rank == 0) {
        draw_contents(bytes, size, own, ANY_BYTES);
        REQUIRE(ftruncate(descriptor, (off_t)size) == 0 &&
                    pwrite(descriptor, bytes, size, 0) == (ssize_t)size,
                "the file cannot be written");
    }
    MPI_File_seek_shared(file, 0, MPI_SEEK_SET);
    MPI_Barrier(comm.notes);
}

static void observe_file(size_t size) {
    char* bytes = scratch(size + 1);
    MPI_Barrier(comm.notes);
    observe("the file's size", pread(descriptor, bytes, size + 1, 0));
    observe_bytes("the file's checksum", bytes, size);
}

static operand_t draw_buffer(signature_t signature, bool meets_the_end) {
    if (meets_the_end && STOCK_READS_PAST_THE_END) return plain_operand(signature);
    return (STOCK_CONVERTS_ONLY_SIMPLE_TYPES ? draw_simple_operand
                                             : draw_operand_in_one_area)(signature);
}

static void access_a_file(void) {
    const manner_t* manner = &ONE_OF(shared, manners);
    const bool reads = one_in(shared, 2);
    describe(" %s as %s", reads ? "read" : "write", manner->name);
    const signature_t signature =
        (STOCK_CONVERTS_ONLY_SIMPLE_TYPES ? draw_dense_signature : draw_signature)(256 * KIB);
    const int stretch = size_of(signature);
    const bool is_short = reads && manner->may_be_short && !has_gaps(signature.unit);
    const int missing = is_short && one_in(shared, 2)
                            ? size_of(with_units(signature, below(shared, signature.units + 1)))
                            : 0;
    const size_t size = (size_t)(ranks * stretch - missing);
    describe(" the file lacks %d bytes;", missing);
    prepare_file(size);

    requests_t requests = {.only_common_ways = STOCK_MISREADS_FILE_REQUESTS};
    call_t call = {draw_buffer(signature, missing > 0), (MPI_Offset)rank * stretch, draw_status(),
                   NULL};
    if (manner->has_request) call.request = add_request(&requests, call.operand.areas, ONLY_COUNT);
    MPI_File_seek(file, call.offset, MPI_SEEK_SET);
    if (manner->takes_turns && rank > 0) await_note(rank - 1);
    (reads ? manner->read : manner->write)(&call);
    if (manner->has_request) {
        complete(&requests);
    } else {
        check_all_areas();
        observe_status(call.status, ONLY_COUNT);
    }
    if (manner->takes_turns && rank + 1 < ranks) send_note(rank + 1);

    MPI_Offset position = 0;
    MPI_File_get_position(file, &position);
    observe("the file pointer", position);
    observe_file(size);
}

static void on_error(MPI_File* where, int* code, ...) {
    (void)where;
    handle_error(*code);
}

SCENARIO(random_files) {
    char path[] = "file-XXXXXX";
    MPI_Errhandler handler;
    if (rank == 0) close(mkstemp(path));
    MPI_Bcast(path, sizeof path, MPI_CHAR, 0, world);
    descriptor = open(path, O_RDWR);
    REQUIRE(descriptor >= 0 && MPI_File_open(world, path, MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                                             MPI_INFO_NULL, &file) == MPI_SUCCESS,
            "%s cannot be opened", path);
    MPI_File_create_errhandler(on_error, &handler);
    MPI_File_set_errhandler(file, handler);
    MPI_Errhandler_free(&handler);
    run_cases(argument, access_a_file);
    MPI_File_close(&file);
    close(descriptor);
}
