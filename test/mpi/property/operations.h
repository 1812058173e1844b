/* Predefined operators, each with a type on which the order of its operands cannot show. */
#ifndef MLC_TEST_OPERATIONS_H
#define MLC_TEST_OPERATIONS_H

#include "shapes.h"

typedef struct {
    MPI_Op op;
    unit_t unit;
} operation_t;

/* These draw from `shared`. The second gives no pair types. */
operation_t draw_operation(void);
operation_t draw_scalar_operation(void);

#endif
