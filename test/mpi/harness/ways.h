#ifndef MLC_TEST_WAYS_H
#define MLC_TEST_WAYS_H

#include "../ways/library.h"

/* Call it first in BEFORE_MPI. The library has a static runtime, unless "shared-runtime" has come.
 */
const ways_t* the_ways(void);

#endif
