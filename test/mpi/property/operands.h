/* An operand is what a call takes for one buffer: an address, a count and a datatype. */
#ifndef MLC_TEST_OPERANDS_H
#define MLC_TEST_OPERANDS_H

#include "shapes.h"

typedef struct {
    char* address;
    shape_t* shape;
    areas_t areas;
} operand_t;

#define OPERAND(operand) (operand).address, (operand).shape->count, (operand).shape->type

/* In one area; or in several, from MPI_BOTTOM or from the address of the first. */
operand_t draw_operand(signature_t signature);

/* The same, with room for so many times its count. */
operand_t draw_operand_times(signature_t signature, int times);

/* For a call that must keep its datatype: memlocus then needs free addresses for all its span. */
operand_t draw_operand_in_one_area(signature_t signature);

/* In one area, and of the unit's own type. */
operand_t plain_operand(signature_t signature);

/* The same, or a vector of such units. */
operand_t draw_simple_operand(signature_t signature);

/* One area, with room for so many elements of the shape's type. */
operand_t lay_out(shape_t* shape, int elements, unit_t unit);

/* The same bytes, as one element from MPI_BOTTOM. */
operand_t from_bottom(operand_t operand);

/* Programs may free a type as soon as a call has been posted. */
void maybe_free_type(operand_t operand);

#endif
