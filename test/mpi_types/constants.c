/* All that the tests take from an MPI's header, so that only this is compiled for each MPI. */
#include <mpi.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* An int handle is zero-extended. */
#define HANDLE(name) \
    { #name, sizeof(MPI_##name) == 4 ? (uint32_t)(uintptr_t)MPI_##name : (uintptr_t)MPI_##name }
#define NUMBER(name) \
    { #name, (intptr_t)MPI_##name }

int find_constant(const char* name, intptr_t* value) {
    /* NOLINTBEGIN(bugprone-sizeof-expression): a handle may be a pointer */
    /* clang-format off */
    const struct { const char* name; intptr_t value; } constants[] = {
        {"handle size", sizeof(MPI_Datatype)}, {"status size", sizeof(MPI_Status)},
        {"error index", offsetof(MPI_Status, MPI_ERROR) / sizeof(int)},
        {"count size", sizeof(MPI_Count)}, {"address size", sizeof(MPI_Aint)},
        HANDLE(DATATYPE_NULL), HANDLE(REQUEST_NULL), HANDLE(COMM_NULL), HANDLE(WIN_NULL),
        HANDLE(FILE_NULL), HANDLE(COMM_SELF), HANDLE(NO_OP), HANDLE(INFO_NULL),
        HANDLE(ERRORS_ARE_FATAL),
        HANDLE(BYTE), HANDLE(SHORT), HANDLE(INT), HANDLE(DOUBLE), HANDLE(C_DOUBLE_COMPLEX),
        HANDLE(2INT), HANDLE(SHORT_INT), HANDLE(FLOAT_INT), HANDLE(LONG_INT), HANDLE(DOUBLE_INT),
        HANDLE(LONG_DOUBLE_INT),
        NUMBER(BOTTOM), NUMBER(IN_PLACE), NUMBER(STATUS_IGNORE), NUMBER(STATUSES_IGNORE),
        NUMBER(PROC_NULL), NUMBER(ANY_SOURCE), NUMBER(ANY_TAG), NUMBER(ROOT), NUMBER(UNDEFINED),
        NUMBER(CART), NUMBER(GRAPH), NUMBER(DIST_GRAPH), NUMBER(THREAD_MULTIPLE),
        NUMBER(SUCCESS), NUMBER(ERR_BUFFER), NUMBER(ERR_TRUNCATE), NUMBER(ERR_IN_STATUS),
        NUMBER(ERR_PENDING), NUMBER(ERR_NO_MEM), NUMBER(ERR_OTHER),
        NUMBER(ORDER_C), NUMBER(ORDER_FORTRAN), NUMBER(DISTRIBUTE_NONE), NUMBER(DISTRIBUTE_BLOCK),
        NUMBER(DISTRIBUTE_CYCLIC), NUMBER(DISTRIBUTE_DFLT_DARG),
        NUMBER(COMBINER_NAMED), NUMBER(COMBINER_DUP), NUMBER(COMBINER_CONTIGUOUS),
        NUMBER(COMBINER_VECTOR), NUMBER(COMBINER_HVECTOR), NUMBER(COMBINER_INDEXED),
        NUMBER(COMBINER_HINDEXED), NUMBER(COMBINER_INDEXED_BLOCK), NUMBER(COMBINER_HINDEXED_BLOCK),
        NUMBER(COMBINER_STRUCT), NUMBER(COMBINER_SUBARRAY), NUMBER(COMBINER_DARRAY),
        NUMBER(COMBINER_F90_REAL), NUMBER(COMBINER_F90_COMPLEX), NUMBER(COMBINER_F90_INTEGER),
        NUMBER(COMBINER_RESIZED),
#if MPI_VERSION * 10 + MPI_SUBVERSION >= 41
        NUMBER(COMBINER_VALUE_INDEX),
#endif
#if defined(MPICH_VERSION) && !defined(MPI_ABI)
        NUMBER(COMBINER_HVECTOR_INTEGER), NUMBER(COMBINER_HINDEXED_INTEGER),
        NUMBER(COMBINER_STRUCT_INTEGER),
#endif
    };
    /* clang-format on */
    /* NOLINTEND(bugprone-sizeof-expression) */
    for (size_t index = 0; index < sizeof constants / sizeof *constants; ++index) {
        if (strcmp(constants[index].name, name) != 0) continue;
        *value = constants[index].value;
        return 1;
    }
    return 0;
}

/* Keeps the MPI among this library's dependencies. */
int (*const initialize)(int*, char***) = PMPI_Init;
