/* One-sided messages, which choose among the same transports as others. */
#include "../harness/job.h"
#include "../property/stock.h"

static MPI_Win expose(buffer_t buffer) {
    MPI_Win window = MPI_WIN_NULL;
    MPI_Win_create(buffer.data, (MPI_Aint)buffer.size, 1, MPI_INFO_NULL, world, &window);
    MPI_Win_fence(0, window);
    return window;
}

SCENARIO_FOR_KINDS(put) {
    const buffer_t exposed = allocate(kind, LONG), origin = allocate(kind, LONG);
    const uint32_t seeds[] = {new_seed(), new_seed()};
    fill(origin, seeds[rank]);
    MPI_Win window = expose(exposed);
    MPI_Put(origin.data, (int)LONG, MPI_BYTE, 1 - rank, 0, (int)LONG, MPI_BYTE, window);
    MPI_Win_fence(0, window);
    expect_pattern(exposed, seeds[1 - rank]);
    MPI_Win_free(&window);
    release(exposed);
    release(origin);
}

SCENARIO_FOR_KINDS(get_to_device) {
    const buffer_t exposed = allocate(kind, LONG), origin = allocate(DEVICE, LONG);
    const uint32_t seed = new_seed();
    if (rank == 0) fill(exposed, seed);
    MPI_Win window = expose(exposed);
    if (rank == 1) MPI_Get(origin.data, (int)LONG, MPI_BYTE, 0, 0, (int)LONG, MPI_BYTE, window);
    MPI_Win_fence(0, window);
    if (rank == 1) expect_pattern(origin, seed);
    MPI_Win_free(&window);
    release(exposed);
    release(origin);
}

/* MPI_NO_OP makes no use of the origin, but osc ucx reads it. */
SCENARIO_FOR_KINDS(ignored_origin) {
    const buffer_t exposed = allocate(HOST, SHORT), origin = allocate(kind, SHORT);
    const buffer_t result = allocate(kind, SHORT);
    const uint32_t seed = new_seed();
    fill(exposed, seed);
    MPI_Win window = expose(exposed);
    MPI_Fetch_and_op(origin.data, result.data, MPI_INT64_T, 1 - rank, 0, MPI_NO_OP, window);
    MPI_Win_fence(0, window);
    expect_pattern(result, seed);
    MPI_Win_free(&window);
    release(result);
    release(origin);
    release(exposed);
}

static void expect_refusal(int code, const char* call) {
    char text[MPI_MAX_ERROR_STRING];
    int length = 0;
    REQUIRE(code != MPI_SUCCESS, "%s took GPU memory", call);
    if (IS_MPICH_4_0) return; /* it mixes up the texts of added codes */
    MPI_Error_string(code, text, &length);
    REQUIRE(strstr(text, call) && strstr(text, "GPU memory") && strstr(text, "no CUDA"),
            "%s's error is: %s", call, text);
}

/* For an MPI without CUDA. The job goes on afterwards. */
SCENARIO_FOR_KINDS(refused_window) {
    const buffer_t buffer = allocate(kind, KIB);
    MPI_Comm lenient;
    MPI_Win window = MPI_WIN_NULL;
    MPI_Comm_dup(world, &lenient);
    MPI_Comm_set_errhandler(lenient, MPI_ERRORS_RETURN);
    expect_refusal(MPI_Win_create(buffer.data, KIB, 1, MPI_INFO_NULL, lenient, &window),
                   "MPI_Win_create");
    MPI_Win_create_dynamic(MPI_INFO_NULL, world, &window);
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    expect_refusal(MPI_Win_attach(window, buffer.data, KIB), "MPI_Win_attach");
    MPI_Win_free(&window);
    MPI_Comm_free(&lenient);
    release(buffer);
}
