#ifndef MLC_TEST_START_H
#define MLC_TEST_START_H

#include <mpi.h>

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
/* Opens a session, and gives a communicator of all its ranks. */
MPI_Comm open_with_all_ranks(MPI_Session* session);
#endif

/* Sets `world`. */
void start_mpi(void);
void end_mpi(void);

#endif
