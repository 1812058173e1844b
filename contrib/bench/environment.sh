#!/usr/bin/env bash
# Gives the benchmarks the driver and the MPI stack that the tests would get, set up as for a real
# job. Prints the launcher's words, an empty word and the environment, all ended by NUL bytes.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../../test/support/suite.sh"
# shellcheck source=test/support/mpi.sh
. "$source_dir/test/support/mpi.sh"
set -e

LD_LIBRARY_PATH+=:$build_dir/contrib/bench/.libs
if on_gpu; then LD_LIBRARY_PATH+=:${CUDA_HOME:-/usr/local/cuda}/lib64; fi
export MLC_COMMAND=$memlocus

if [[ ${MLC_CUDA_MPI:-} ]]; then
    use_cuda_mpi >&2
    LD_LIBRARY_PATH+=:$MLC_CUDA_MPI/lib
    printf '%s\0' env "${launcher_environment[@]}" "$mpirun"
fi

# The tests set these to save time, at the price of timings that no user would see.
unset UCX_MEM_BISTRO_GRACE_DURATION OMPI_MCA_mpi_yield_when_idle
printf '\0'
env -0
