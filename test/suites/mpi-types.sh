#!/usr/bin/env bash
# The ABIs against each MPI's mpi.h, and flattened datatypes against its MPI_Pack.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
# shellcheck source=test/support/mpi.sh
. "$source_dir/test/support/mpi.sh"
not_on_gpu

# one_rank FILTER
one_rank() {
    local status=0
    ranks=1 stack_run "MLC_TEST_CONSTANTS=$scratch/$stack.so" \
        "$build_dir/test/mpi_types/mpi_types_test" --gtest_filter="$1" >output 2>&1 || status=$?
    if ((status != 0)); then tail -n 100 output && return 1; fi
    expect_match "$(<output)" '^ok 1 '
    expect_no_match "$(<output)" 'leaked'
}

on_stack() {
    if ! use_stack "$1" >missing; then
        skip "$1" "$(<missing)"
        return
    fi
    check "$1: the constants build" \
        mpi_compile -shared -fPIC -o "$scratch/$1.so" "$source_dir/test/mpi_types/constants.c"
    check "$1: the ABI is that of mpi.h" one_rank 'Abi.*'
    check "$1: flattened types pack as the MPI does" one_rank 'Flatten.*'
    check "$1: a type is known from its commit to its end" one_rank 'Lifetime.*'
    case $1 in
        ob1 | mvapich | standard) check "$1: types outlast other sessions" one_rank 'Sessions.*' ;;
    esac
}

for name in ob1 ompi4 mvapich debian-mpich standard; do (on_stack $name); done
