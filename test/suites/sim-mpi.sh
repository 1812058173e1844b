#!/usr/bin/env bash
# Each stock MPI sends a message the same way on the simulated driver as on a GPU.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
# shellcheck source=test/support/mpi.sh
. "$source_dir/test/support/mpi.sh"

# The simulated driver only lends its names: the library path chooses the one that runs.
build() {
    mpi_compile -I"$source_dir/test/sim" -o "message-$stack" "$source_dir/test/sim/mpi/message.c" \
        "$build_dir/test/sim/.libs/libcuda.so.1"
}

# delivers KIND [PATH]
# PATH counts the copies of the message, which only the simulation can do.
delivers() {
    output=$(stack_run "./message-$stack" "$1" 2>&1 | tr -d '\0') || { echo "$output" && return 1; }
    if on_gpu || (($# == 1)); then
        expect_match "$output" '^delivered$'
    else
        expect_match "$output" "^delivered: $2$"
    fi
}

crashes() {
    expect_crash stack_run "./message-$stack" "$1" >printed
    [[ $(<printed) != *delivered* ]]
}

for name in "${stacks[@]}"; do
    if ! use_stack "$name" >missing; then
        skip "$name delivers" "$(<missing)"
        continue
    fi
    check "$name: the program builds" build
    check "$name: plain memory goes by IPC" delivers plain "1 imported, 0 staged"
    check "$name: a small buffer's successor arrives" delivers successor
    case $name in
        ucx | ob1)
            for kind in pool chunks; do
                check "$name: $kind memory is staged" delivers $kind ". imported, [12] staged"
            done
            ;;
        ompi4) check "$name: pool memory is staged" delivers pool "0 imported, 2 staged" ;;
        mvapich) check "$name: pool memory crashes" crashes pool ;;
    esac
done
