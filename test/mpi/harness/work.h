/* Work of the program's on the GPU, which lasts until the test lets it go. One at a time. */
#ifndef MLC_TEST_WORK_H
#define MLC_TEST_WORK_H

#include "driver.h"

cudaStream_t side_stream(void); /* it is non-blocking */

void close_default_stream(void);
void close_side_stream(void);

/* Rank 1's kernel takes the whole GPU. All ranks call it. */
void fill_gpu(void);

void let_work_go(void);
void open_and_drain(void); /* and waits for it */

#endif
