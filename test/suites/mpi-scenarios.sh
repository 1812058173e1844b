#!/usr/bin/env bash
# The scenarios of test/mpi that hold on every stack, with and without --zero-copy.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
# shellcheck source=test/support/job.sh
. "$source_dir/test/support/job.sh"

# These print the scenarios for the chosen stack.

messages() {
    echo lengths both-ways with-device-memory broadcast alltoall without-context \
        order-of-kinds order-of-lengths reuse
}

computations() {
    local scenario kinds=''
    # MVAPICH packs and reduces GPU memory in kernels, which the simulation does not run.
    [[ $stack != mvapich ]] || on_gpu || kinds=:host,pinned
    for scenario in vector halo-face swapped-halves allreduce allreduce-in-place reduce \
        reduce-scatter-block scan; do
        echo "$scenario$kinds"
    done
}

# What a program would notice if memlocus took over its allocator or its transport's mappings.
as_on_stock() {
    local limited=pinned,managed # the simulation keeps device memory in a large file
    if on_gpu; then limited=device,async,vmm; fi
    echo same-handle own-handle:device,async,per-thread,own-pool,vmm own-calls \
        pool-{trim,growth,between-streams,after-old-free,full,failed-malloc,free-on-thread} \
        no-descriptors:async,vmm small-files:$limited pool-reset
}

# test_with [OPTION]
test_with() {
    local label="$stack${1:+, $1}" under=("$memlocus" run "$@" --)
    in_background check_scenarios "$label" "$(as_on_stock)" "${under[@]}" "./$stack"
    on_gpu || in_background check "$label: a peer whose GPU cannot be mapped gets its messages" \
        passes MLC_SIM_NO_PEER_ACCESS=1 "${under[@]}" "./$stack" gpu-each \
        failing:cuMemImportFromShareableHandle both-ways:device,async,vmm
}

test_the_wait_of_ob1() {
    local start scenario=unsynchronized:device,async,vmm
    for start in cuda-first cuda-next; do
        in_background check "$stack, $start: a send waits for work on the default stream" \
            passes_quietly "$memlocus" run -- "./$stack" $start $scenario
    done
    in_background check "$stack, cuda-next: so it does without memlocus" \
        passes "./$stack" cuda-next $scenario
}

test_stack() {
    local option seconds=35 # longer than anything is likely to wait before it gives a peer up
    if on_gpu; then seconds=1; fi
    check "$stack: the job builds" build_job "$stack"
    for option in "" --zero-copy; do
        apart check "$stack${option:+, $option}: a stopped rank is waited for" \
            passes_quietly "$memlocus" run $option -- "./$stack" stopped-sender:$seconds &
    done
    (
        in_background check_scenarios "$stack" "$(messages && computations)" \
            "$memlocus" run -- "./$stack" threads:serialized
        test_with
        test_with --zero-copy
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
