#!/usr/bin/env bash
# The scenarios of test/mpi that hold on every stack, with and without routing.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
# shellcheck source=test/support/job.sh
. "$source_dir/test/support/job.sh"
# shellcheck source=test/mpi/lists.sh
. "$source_dir/test/mpi/lists.sh"

# test_with [OPTION]
test_with() {
    local label="$stack${1:+, $1}" under=("$memlocus" run "$@" --)
    in_background check_scenarios "$label" "$(messages && computations)" \
        "${under[@]}" "./$stack" threads:serialized
    in_background check_scenarios "$label" "$(as_on_stock)" "${under[@]}" "./$stack"
    in_background check "$label: pool memory outlives a reset" passes "${under[@]}" "./$stack" pool-reset
    local kinds=device,async,vmm
    [[ $stack != mvapich ]] || kinds=managed,async,vmm # stock aborts on cudaMalloc memory there
    on_gpu || in_background check "$label: a peer whose GPU cannot be mapped gets its messages" \
        passes MLC_SIM_NO_PEER_ACCESS=1 "${under[@]}" "./$stack" gpu-each \
        failing:cuMemImportFromShareableHandle both-ways:$kinds
}

unsynchronized=unsynchronized:device,async,vmm

waits_like_stock_if_mpi_is_first() {
    passes ./ob1 cuda-next $unsynchronized
    passes_quietly "$memlocus" run -- ./ob1 cuda-next $unsynchronized
}

# Stock then offers device memory for IPC, and its receiver may read the old data.
waits_like_stock_if_cuda_is_first() {
    local kinds=$unsynchronized
    if ! passes ./ob1 cuda-first $unsynchronized >/dev/null; then
        expect_match "$output" ' in device: wrong data'
        kinds=unsynchronized:async,vmm
    fi
    passes_quietly "$memlocus" run -- ./ob1 cuda-first $kinds
}

test_the_wait_of_ob1() {
    local name="a send waits for the default stream wherever stock's does"
    in_background check "ob1, MPI first: $name" waits_like_stock_if_mpi_is_first
    in_background check "ob1, CUDA first: $name" waits_like_stock_if_cuda_is_first
}

test_stack() {
    local option seconds=35 # longer than anything is likely to wait before it gives a peer up
    if on_gpu; then seconds=1; fi
    check "$stack: the job builds" build_job "$stack"
    for option in "" --no-zero-copy; do
        apart check "$stack${option:+, $option}: a stopped rank is waited for" \
            passes_quietly "$memlocus" run $option -- "./$stack" stopped-sender:$seconds &
    done
    (
        test_with
        test_with --no-zero-copy
        [[ $stack != ob1 ]] || test_the_wait_of_ob1
        wait
    ) &
    on_gpu || wait $! # only the stopped ranks, which sleep, overlap with the next stack
}

for name in "${stacks[@]}"; do
    if use_stack "$name" >missing; then
        test_stack
    else
        skip "the scenarios pass on $name" "$(<missing)"
    fi
done
wait
