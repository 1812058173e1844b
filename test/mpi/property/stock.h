/* What each MPI gets wrong with host memory, and without memlocus. The cases keep clear of it. */
#ifndef MLC_TEST_STOCK_H
#define MLC_TEST_STOCK_H

#include <mpi.h>
#include <stdbool.h>

#ifdef OPEN_MPI
#define IS_OPEN_MPI 1
#define IS_OPEN_MPI_4 (OMPI_MAJOR_VERSION == 4)
#else
#define IS_OPEN_MPI 0
#define IS_OPEN_MPI_4 0
#endif
#define IS_MPICH (!IS_OPEN_MPI)
#define IS_MPICH_4_0 (IS_MPICH && MPI_VERSION == 4 && MPI_SUBVERSION == 0)

enum {
    /* A persistent buffered send that is started again may send its old data. */
    STOCK_RESTARTS_STALE_BSEND = IS_OPEN_MPI,
    /* ob1 writes a truncated message past the buffer's end, unless it is short and from the host.
     */
    STOCK_OVERRUNS_IN_TRUNCATION = IS_OPEN_MPI,
    /* A receive of nothing now and then takes a long GPU message without an error. */
    STOCK_MISSES_TRUNCATION_TO_NOTHING = IS_MPICH,
    /* It reports truncation where a fragment ends inside a pair type or a struct. */
    STOCK_SPLITS_UNITS_BADLY = IS_MPICH,
    /* A started receive from MPI_PROC_NULL counts as inactive. */
    STOCK_LOSES_PERSISTENT_NULL_PEERS = IS_MPICH,
    /* MPI_Isendrecv releases a derived type once too often. */
    STOCK_ISENDRECV_FREES_TYPES = IS_MPICH,
    /* MPI_Isendrecv leaves its status unwritten. */
    STOCK_ISENDRECV_HAS_NO_STATUS = IS_MPICH,
    /* MPI_Sendrecv_replace of a pair type sends its gaps too. */
    STOCK_REPLACE_SENDS_GAPS = IS_MPICH,
    /* Most ways to complete a persistent collective fail. */
    STOCK_MISREADS_PERSISTENT_COLLECTIVES = IS_MPICH,
    /* A gather, a scatter or a call between groups fails when it is started again. */
    STOCK_RESTARTS_FEW_COLLECTIVES = IS_MPICH,
    /* Many more do. */
    STOCK_RESTARTS_NO_COLLECTIVES = IS_OPEN_MPI_4 || IS_MPICH_4_0,
    /* pml ucx takes a type without gaps to begin at its lower bound, if that is 0. */
    STOCK_TRUSTS_A_LOWER_BOUND_OF_0 = IS_OPEN_MPI,
    /* In place and with empty parts, MPI_Ialltoallv reuses a buffer that it is still sending. */
    STOCK_IALLTOALLV_RACES_IN_PLACE = IS_OPEN_MPI,
    /* MPI_Alltoallw fails in place and between groups, unless it is blocking. */
    STOCK_IALLTOALLW_IS_FRAIL = IS_OPEN_MPI || IS_MPICH_4_0,
    /* MPI_Neighbor_alltoallw with int counts loses data where a rank's two degrees differ. */
    STOCK_NEIGHBOR_ALLTOALLW_NEEDS_LARGE_COUNTS = IS_MPICH_4_0,
    /* A long MPI_Gather or MPI_Scatter between groups of several ranks hangs. */
    STOCK_SCATTER_HANGS_BETWEEN_GROUPS = IS_MPICH,
    /* Collectives allocate all that lies between a type's blocks, even from one heap to another. */
    STOCK_COPIES_WHOLE_EXTENTS = IS_OPEN_MPI,
    /* MPI_Reduce_scatter of uneven parts in place fails an assertion. */
    STOCK_REDUCE_SCATTER_OVERLAPS = IS_MPICH,
    /* A stride or an extent of -1 byte is taken for the default one. */
    STOCK_MISREADS_STRIDE_MINUS_1 = IS_OPEN_MPI,
    /* MPI_Waitall may lose an error if it is given no statuses. */
    STOCK_LOSES_ERRORS_WITHOUT_STATUS = IS_OPEN_MPI,
    /* A copy between two types within a rank may lose what lies beyond 64 KiB. */
    STOCK_COPIES_LONG_TYPES_BADLY = IS_OPEN_MPI,
    /* MPI_Gather_init, which calls between groups also use, sends what the buffer held then. */
    STOCK_GATHER_INIT_READS_AT_ONCE = IS_MPICH_4_0,
    /* MPI_Win_flush_local does not wait for MPI_Get. */
    STOCK_FLUSHES_NO_READS_LOCALLY = IS_MPICH_4_0,
    /* MPI_Reduce crashes in place, unless the root is rank 0. */
    STOCK_REDUCES_IN_PLACE_ONLY_AT_0 = IS_MPICH_4_0,
    /* MPI_Allgatherv chooses its messages by each rank's own types. */
    STOCK_ALLGATHERV_NEEDS_ONE_TYPE = 1,
    /* A scattering reduction crashes on a type with gaps, if its operator does not commute. */
    STOCK_REDUCE_SCATTER_NEEDS_NO_GAPS = IS_MPICH,
    /* MPI_Request_get_status does not advance MPI-IO. */
    STOCK_MISREADS_FILE_REQUESTS = IS_MPICH_4_0,
    /* MPI_Isendrecv crashes if both peers are MPI_PROC_NULL. */
    STOCK_ISENDRECV_NEEDS_A_PEER = IS_MPICH_4_0,
    /* A read, or the request of any access, may complete too early if a type is derived. */
    STOCK_COMPLETES_ACCESSES_EARLY = IS_MPICH_4_0,
    /* Between groups, a v collective takes the first rank's type for everyone's. */
    STOCK_MIXES_TYPES_BETWEEN_GROUPS = IS_OPEN_MPI,
    /* Derived types crash or spoil an access to a window in the program's own memory. */
    STOCK_MISHANDLES_TYPES_IN_OWN_WINDOWS = IS_OPEN_MPI,
    /* MPI_Pack and MPI_Unpack take MPI_BOTTOM for a null pointer. */
    STOCK_PACKS_NO_BOTTOM = IS_MPICH_4_0,
    /* MPI_Pack_external and MPI-IO misread many types, though not a vector of plain ones. */
    STOCK_CONVERTS_ONLY_SIMPLE_TYPES = IS_MPICH,
    /* A read that meets the file's end fills the rest of a type with gaps with junk. */
    STOCK_READS_PAST_THE_END = IS_MPICH,
};

/* MVAPICH launches kernels of its own for some derived types, and the simulation cannot run them.
 */
bool stock_lacks_kernels(void);

/* MVAPICH crashes if so long a message comes by IPC to host memory at MPI_BOTTOM. */
bool stock_crashes_at_bottom(int size);

#endif
