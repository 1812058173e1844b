#include "operations.h"

typedef struct {
    const char* name;
    operation_t operation;
} named_t;

#define ROW(op, type, alignment, contents)           \
    {                                                \
#op, {                                       \
            op, { #type, type, alignment, contents } \
        }                                            \
    }

static const named_t scalars[] = {
    ROW(MPI_SUM, MPI_UINT32_T, 4, ANY_BYTES),
    ROW(MPI_SUM, MPI_FLOAT, 4, WHOLE_FLOATS),
    ROW(MPI_SUM, MPI_DOUBLE, 8, WHOLE_DOUBLES),
    ROW(MPI_SUM, MPI_C_DOUBLE_COMPLEX, 16, WHOLE_DOUBLES),
    ROW(MPI_PROD, MPI_UINT64_T, 8, ANY_BYTES),
    ROW(MPI_PROD, MPI_DOUBLE, 8, WHOLE_DOUBLES),
    ROW(MPI_MAX, MPI_INT, 4, ANY_BYTES),
    ROW(MPI_MAX, MPI_FLOAT, 4, FINITE_NUMBERS),
    ROW(MPI_MIN, MPI_SHORT, 2, ANY_BYTES),
    ROW(MPI_BAND, MPI_LONG, 8, ANY_BYTES),
    ROW(MPI_BOR, MPI_UNSIGNED_CHAR, 1, ANY_BYTES),
    ROW(MPI_BXOR, MPI_BYTE, 1, ANY_BYTES),
    ROW(MPI_LAND, MPI_INT, 4, WHOLE_FLOATS),
    ROW(MPI_LXOR, MPI_INT, 4, WHOLE_FLOATS),
};

static const named_t pairs[] = {
    ROW(MPI_MAXLOC, MPI_2INT, 4, WHOLE_FLOATS),
    ROW(MPI_MINLOC, MPI_FLOAT_INT, 4, WHOLE_FLOATS),
    ROW(MPI_MAXLOC, MPI_DOUBLE_INT, 8, FINITE_NUMBERS),
    ROW(MPI_MINLOC, MPI_SHORT_INT, 4, ANY_BYTES),
};

static operation_t described(named_t named) {
    describe(" %s,", named.name);
    return named.operation;
}

operation_t draw_scalar_operation(void) { return described(ONE_OF(shared, scalars)); }

operation_t draw_operation(void) {
    return one_in(shared, 4) ? described(ONE_OF(shared, pairs)) : draw_scalar_operation();
}
