/* Every datatype constructor, with random arguments. */
#ifndef MLC_TEST_CONSTRUCTORS_H
#define MLC_TEST_CONSTRUCTORS_H

#include "shapes.h"

typedef struct {
    random_t* random;
    unit_t unit;
    int depth;
} recipe_t;

/* A type of so many units, whose data is no wider than its extent. The caller frees it, unless it
 * is the unit's own. */
MPI_Datatype construct(recipe_t recipe, int units);

#endif
