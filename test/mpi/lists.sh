# shellcheck shell=bash disable=SC2154
# Each function prints scenarios that pass on the chosen stack, and can share a job.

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
    local limited=pinned # the simulation keeps device memory, and so staging, in a large file
    if on_gpu; then limited=device,async,vmm; fi
    echo same-handle own-handle:device,async,per-thread,own-pool,vmm own-calls \
        pool-{trim,growth,between-streams,after-old-free,full,failed-malloc,free-on-thread} \
        no-descriptors:async,vmm small-files:$limited
}
