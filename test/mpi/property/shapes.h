/* Random datatypes. The two ends of a message agree on a signature, and each draws its own shape.
 */
#ifndef MLC_TEST_SHAPES_H
#define MLC_TEST_SHAPES_H

#include "areas.h"
#include "case.h"

typedef struct {
    const char* name;
    MPI_Datatype type; /* MPI_DATATYPE_NULL stands for a struct of a char, a double and an int */
    int alignment;
    contents_t contents;
} unit_t;
#define UNIT(type, alignment, contents) \
    { #type, type, alignment, contents }

typedef struct {
    unit_t unit;
    int units;
} signature_t;

/* These draw from `shared`. Sizes lie on both sides of 64 KiB, and a few reach `most` bytes. */
signature_t draw_signature(size_t most);
signature_t draw_signature_of(unit_t unit, size_t most);
signature_t draw_dense_signature(size_t most);

bool has_gaps(unit_t unit);
signature_t with_units(signature_t signature, int units);
int size_of(signature_t signature);

/* The type is committed, and no two of its elements overlap. */
typedef struct {
    int count;
    MPI_Datatype type;
    bool is_derived;
} shape_t;

/* Any number of `count` elements may follow each other. The run's end frees the type. */
shape_t* draw_shape(random_t* random, signature_t signature);
shape_t* plain_shape(signature_t signature);

/* One element of a type that the caller has made. */
shape_t* shape_of(MPI_Datatype type);

/* As a program may, while calls still use it. */
void free_type(shape_t* shape);

/* The bytes that so many elements touch, counted from the buffer's address. */
typedef struct {
    MPI_Aint first, size;
} span_t;
span_t span_of(MPI_Datatype type, int count);
MPI_Aint extent_of(MPI_Datatype type);

#endif
