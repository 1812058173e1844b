#include "stock.h"

#include "../harness/job.h"

static bool is_mvapich(void) {
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length = 0;
    MPI_Get_library_version(version, &length);
    return strstr(version, "MVAPICH");
}

bool stock_lacks_kernels(void) { return is_mvapich() && is_simulated(); }

bool stock_crashes_at_bottom(int size) { return is_mvapich() && size > 8 * (int)KIB; }
