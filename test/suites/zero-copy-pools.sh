#!/usr/bin/env bash
# CUDA's pools: the same tests on the driver's own, and served from slabs.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
# shellcheck source=test/support/mpi.sh
. "$source_dir/test/support/mpi.sh"

program=test/zero_copy/pools/pools_test

# Streams that share a hardware queue would wait for each other by accident.
export CUDA_DEVICE_MAX_CONNECTIONS=32

gtest "driver" $program --gtest_filter='-Slabs*'
gtest "zero-copy" MEMLOCUS_ZERO_COPY=yes $program

# The simulated driver only lends its names: the library path chooses the one that runs.
goes_by_ipc() {
    local output
    mpi_compile -I"$source_dir/test/sim" -o message "$source_dir/test/sim/mpi/message.c" \
        "$build_dir/test/sim/.libs/libcuda.so.1"
    output=$(stack_run "$memlocus" run --zero-copy -- ./message pool 2>&1) ||
        { echo "$output" && return 1; }
    on_gpu || expect_match "$output" '1 imported, 0 staged'
    expect_match "$output" '^delivered'
}
for name in "${stacks[@]}"; do
    if use_stack "$name" >missing; then
        check "$name: pool memory goes by IPC" goes_by_ipc
    else
        skip "$name: pool memory goes by IPC" "$(<missing)"
    fi
done
