/* An area is memory that a case hands to the MPI, with guard bytes around it. A check observes all
 * its bytes, and then writes new ones, so that whatever is read or written late shows too. Areas
 * may be checked in any order, and the end of a run checks them all. */
#ifndef MLC_TEST_AREAS_H
#define MLC_TEST_AREAS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "random.h"

/* Sums of the last two are exact, in any order. */
typedef enum { ANY_BYTES, FINITE_NUMBERS, WHOLE_FLOATS, WHOLE_DOUBLES } contents_t;
void draw_contents(char* bytes, size_t size, random_t* random, contents_t contents);

/* Areas are numbered as they are made. */
typedef struct {
    int first, end;
} areas_t;

/* The buffer's address may lie up to `reach` bytes outside it. */
char* new_area(size_t size, size_t reach, int alignment, contents_t contents);
int area_count(void);
void check_areas(areas_t areas);
void check_all_areas(void);

/* A copy of their bytes, one area after the other, that lasts for the run. */
typedef struct {
    char* bytes;
    size_t size;
} snapshot_t;
snapshot_t snapshot_of(areas_t areas);

/* Lets `change` edit a host copy of the area that holds `address`. It gets the copy's address. */
void edit_area(int area, char* address, void (*change)(char* address, void* argument),
               void* argument);

void begin_areas(uint64_t seed, bool on_host);
void end_areas(void);

#endif
