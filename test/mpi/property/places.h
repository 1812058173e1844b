/* Where a case's buffers may lie: every kind of memory, new for the case or long-lived. */
#ifndef MLC_TEST_PLACES_H
#define MLC_TEST_PLACES_H

#include "../harness/memory.h"
#include "random.h"

typedef struct place place_t;

typedef struct {
    const place_t* place;
    buffer_t bytes;
} placed_t;

/* The memory lasts until the run ends. It is host memory if `random` is null. Host memory of any
 * kind has `reach` more bytes on each side, or an MPI might find a GPU's at the buffer's address.
 */
placed_t place(random_t* random, size_t size, size_t reach);

/* Writes it whole, and leaves managed pages where their place says. */
void store_placed(placed_t placed, const void* bytes);

#endif
