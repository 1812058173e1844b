#!/usr/bin/env bash
# Builds and starts the benchmarks that run under several MPI stacks.
#
#     stack.sh STACK build DIRECTORY PROGRAM   with the static runtime; status 77 without the stack
#     stack.sh STACK run RANKS COMMAND...      then prints the milliseconds from launch to exit
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../../test/support/suite.sh"
# shellcheck source=test/support/mpi.sh
. "$source_dir/test/support/mpi.sh"
set -e

# Sets `objects` to the kernels of FILE.cu: nvcc's, or else for the host.
choose_kernels() {
    objects=(-x c++ "$source_dir/contrib/bench/$1.cu" -x none)
    if on_gpu; then objects=("$build_dir/contrib/bench/$1.o"); fi
}

build() {
    local bench=$source_dir/contrib/bench objects=()
    if [[ $2 == calls ]]; then
        # All of it is in a library, which Python loads too.
        choose_kernels calls/kernels
        build_with_static_runtime "$1/calls.so" -O2 -D_GNU_SOURCE -shared -fPIC \
            -Wl,-Bsymbolic,--exclude-libs,ALL "$bench"/calls/*.c "${objects[@]}"
        mpi_compile -o "$1/calls" "$1/calls.so" -Wl,--allow-shlib-undefined
        return
    fi
    [[ $2 != halo && $2 != stencil ]] || choose_kernels stencil
    build_with_static_runtime "$1/$2" -O2 -D_GNU_SOURCE "$bench/$2.c" "${objects[@]}"
}

# mpi4py looks for MPICH's library by MPICH's name.
show_mpi_to_python() {
    export MPI4PY_LIBMPI=$mpi_libraries/libmpi.so
    if [[ $stack == mvapich ]]; then ln -sf libmpi.so "$mpi_libraries/libmpi.so.12"; fi
    LD_LIBRARY_PATH+=:$mpi_libraries
}

run() {
    [[ $* != *calls.py* ]] || show_mpi_to_python
    local start=${EPOCHREALTIME/./}
    ranks=$1 stack_run "${@:2}"
    echo "{\"wall\": $((${EPOCHREALTIME/./} - start))e-3}"
}

use_stack "$1" >&2 || exit 77
if on_gpu; then unset OMPI_MCA_mpi_yield_when_idle; fi
"${@:2}"
