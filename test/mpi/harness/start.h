#ifndef MLC_TEST_START_H
#define MLC_TEST_START_H

/* Sets `world`. */
void start_mpi(void);
void end_mpi(void);

#endif
