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

build() {
    local sources=("$source_dir/contrib/bench/$2.c")
    if [[ $2 == halo ]] && on_gpu; then
        sources+=("$build_dir/contrib/bench/stencil.o")
    elif [[ $2 == halo ]]; then
        sources+=(-x c++ "$source_dir/contrib/bench/stencil.cu" -x none)
    fi
    build_with_static_runtime "$1/$2" -O2 "${sources[@]}"
}

run() {
    local start=${EPOCHREALTIME/./}
    ranks=$1 stack_run "${@:2}"
    echo "{\"wall\": $((${EPOCHREALTIME/./} - start))e-3}"
}

use_stack "$1" >&2 || exit 77
if on_gpu; then unset OMPI_MCA_mpi_yield_when_idle; fi
"${@:2}"
