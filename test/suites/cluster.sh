#!/usr/bin/env bash
# Jobs under Slurm: across nodes, with a GPU or a container for each rank, and with ranks that fail.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
not_on_gpu
# shellcheck source=test/support/reports.sh
. "$source_dir/test/support/reports.sh"
# shellcheck source=test/mpi/lists.sh
. "$source_dir/test/mpi/lists.sh"
# shellcheck source=test/support/cluster.sh
. "$source_dir/test/support/cluster.sh"

enter_cluster "$0" 3>&1 >missing || { skip "jobs run under Slurm" "$(<missing)" && exit; }
check "the cluster starts" start_cluster

cases=${MLC_MPI_CASES:-12}
logged=UCX_MEM_LOG_LEVEL=debug
two_nodes="--nodes=2 --ntasks=2 --gpus-per-task=1"
one_node="--nodes=1 --ntasks=2 --cpu-bind=cores"
noise+='|cannot map a peer.s GPU memory'

# properties LABEL COMMAND...
properties() {
    local name words=''
    for name in messages restarts exchanges collectives reductions; do words+=" random-$name:$cases"; done
    check_scenarios "$stack, $1" "$words" "${@:2}" attach-buffer
}

# Where IPC fails, stock MVAPICH aborts on cudaMalloc memory, and Open MPI 4.1 complains of it.
isolated() {
    local places=()
    [[ $stack != mvapich && $stack != ompi4 ]] || places=("only:host,managed-on-gpu,async,vmm")
    properties "$@" "${places[@]}"
    [[ $stack != ompi4 ]] || check_scenarios "$stack, $1" vector:device "${@:2}"
    check_scenarios "$stack, $1" "both-ways:managed,async,vmm allreduce" "${@:2}"
}

# Each rank is process 2 of its container. Open MPI's shared memory needs the numbers to differ, and
# does not notice that the ranks cannot read each other's memory.
in_containers() {
    local skip_numbers=0
    [[ $stack != ob1 && $stack != *ompi* ]] || skip_numbers=1
    # shellcheck disable=SC2016 # for the rank's shell
    isolated "a container each" OMPI_MCA_smsc=^cma OMPI_MCA_btl_vader_single_copy_mechanism=emulated \
        unshare --pid --ipc --fork --kill-child --mount-proc \
        bash -c '(($0 * SLURM_PROCID == 0)) || env true; "$@"; exit' $skip_numbers "${ours[@]}" ./job
}

# reduces WAY COMMAND...
reduces() {
    passes $logged "${@:2}" last-rank:stops
    expect_equal "$(grep -aoE 'MPI_Allreduce: (one pass|host hop)' <<<"$output" | sort -u)" "MPI_Allreduce: $1"
}

ends_with_a_killed_rank() {
    expect_crash run_job "$memlocus" run --report -- ./job cuda-first last-rank:dies
    expect_match "$output" 'task 1: Killed'
    expect_equal "$(srun --mpi=none --nodes=3 bash -c 'pgrep -x job; compgen -G "/dev/shm/memlocus*"; true')" ""
}

reports_merge() {
    reported --log-dir=logs -- env $logged ./job cuda-first plain temporaries
    expect_match "$("$memlocus" report reports)" '^== memlocus report: 2 ranks of job'
    holds "sums('MPI_Send', job)[0] == 9 and 'staged' not in codes()"
    expect_match "$(cat logs/memlocus.rank1.*)" '^node[23] rank 1 memlocus\[[0-9]+\] debug: mpi: MPI_Recv: '
}

reports_on_each_node() {
    passes "$memlocus" run --report -- ./job cuda-first plain temporaries
    expect_no_match "$output" '^staged'
    expect_equal "$(grep -ac '^== memlocus report: 2 ranks of job' <<<"$output")" 2
}

test_stack() {
    placement=$two_nodes
    check_scenarios "$stack, two nodes" "$(messages && computations)" "${ours[@]}" ./job
    properties "two nodes" "${ours[@]}" ./job
    check "$stack, two nodes: a stopped rank's sum is waited for" reduces "host hop" "${ours[@]}" ./job cuda-first
    check "$stack, two nodes: the reports merge, and the logs name their node" reports_merge
    check "$stack, two nodes: a killed rank ends the job" ends_with_a_killed_rank

    placement=$one_node
    check "$stack, bound ranks: so is one in one pass" reduces "one pass" "${ours[@]}" ./job cuda-first
    check "$stack, bound ranks: a killed rank ends the job" ends_with_a_killed_rank
    placement="$one_node --gpus-per-task=1" isolated "a GPU each" "${ours[@]}" ./job
    in_containers

    # MPICH's ranks do not yield, and so need a processor each. Stock Open MPI 4.1.6 crashes in every
    # second start of such a job.
    [[ $stack != *mpich && $stack != mvapich && $stack != ompi4 ]] || return 0
    placement="--nodes=3 --ntasks=4 --cpu-bind=none" properties "four ranks on three nodes" MLC_SIM_MPS=0 "${ours[@]}" ./job
    placement="--nodes=2 --ntasks=4 --cpu-bind=none --distribution=cyclic"
    check "$stack: --report prints once on each node, and misses no IPC between them" reports_on_each_node
}

MLC_MPI_STACKS=${MLC_MPI_STACKS:-${stacks[*]} debian-ompi debian-mpich} on_each_stack test_stack

# The variables are those that a site's module would set.
samples_work() {
    check "the samples' programs build" prepare_samples
    export OMPI_MCA_pml=ucx UCX_TLS=$UCX_TLS,tcp
    check "the samples of cluster.md work" try_page "$source_dir/docs/cluster.md"
}

if [[ ${MLC_CUDA_MPI:-} ]]; then
    # shellcheck source=test/docs/samples.sh
    . "$source_dir/test/docs/samples.sh"
    samples_work
else
    skip "the samples of cluster.md work" "needs MLC_CUDA_MPI"
fi
