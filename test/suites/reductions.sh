#!/usr/bin/env bash
# The one-pass reduction: its results, and the jobs in which it must stand back.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
# shellcheck source=test/support/routing.sh
. "$source_dir/test/support/routing.sh"

cases=${MLC_MPI_CASES:-40} seed=${MLC_MPI_SEED:-1}
logged=UCX_MEM_LOG_LEVEL=debug
mixed="one-rank-on-host progress-in-vote"

# property RANKS CASES COMMAND...
# Each job has seeds of its own.
property() {
    ranks=$1 check_scenarios "$stack, $1 ranks" "random-one-pass:$2,$seed" "${@:3}"
    seed=$((seed + $2))
}

takes_every_plan() {
    passes $logged "${ours[@]}" ./job sums-in-rank-order random-one-pass:30,1
    local plan
    for plan in "shared out; the input is "{staged,"read in place"}; do expect_logged "$plan"; done
    on_gpu || for plan in "by each rank; the input is "{staged,"read in place"}; do expect_logged "$plan"; done
    for plan in Allreduce Reduce Reduce_scatter{,_block} Reduce_local; do expect_logged "MPI_$plan: one pass"; done
}

# stands_back COMMAND...
stands_back() {
    # shellcheck disable=SC2086
    passes $logged "$@" $mixed
    expect_logged 'MPI_Allreduce: host hop'
    expect_equal "$(grep -ac 'one pass' <<<"$output")" 0
}

# with_last_rank "COMMAND" COMMAND...
# The last of three ranks runs the job under the first command.
with_last_rank() {
    # shellcheck disable=SC2016
    ranks=3 stands_back bash -c '((${OMPI_COMM_WORLD_RANK:-$PMI_RANK} == 2)) && exec $0 "$@"
        exec "$MEMLOCUS" run -- "$@"' "$1" ./job cuda-first
}

test_stack() {
    export MEMLOCUS=$memlocus
    local more='' count
    has_cuda || more=sums-around-reset # a transport that knows CUDA keeps handles
    if [[ $stack == ob1 || $stack == mvapich || $stack == standard ]]; then
        more+=" sums-in-second-session"
        check "$stack: a session has no proof" stands_back "${ours[@]}" ./job session
    fi

    check "$stack: each call and each plan is taken" takes_every_plan
    check_scenarios "$stack" "agree reduce-replace-send $mixed short-lived-communicators refused-reductions
        sums-while-freeing $more" \
        "${ours[@]}" ./job
    check_scenarios "$stack, with threads" reducing-threads "${ours[@]}" ./job threads:multiple
    property 2 "$cases" "${ours[@]}" ./job
    # MPICH's ranks do not yield, and so need a processor each.
    [[ $stack == *mpich || $stack == mvapich || $stack == standard ]] && ! on_gpu && return
    ranks=3 check_scenarios "$stack, 3 ranks in turns" sums-in-rank-order MLC_SIM_MPS=0 "${ours[@]}" ./job
    [[ $stack == ucx ]] || return 0

    check_scenarios "$stack" long-reductions "${ours[@]}" ./job
    for count in 1 3 4 5 6 7 8; do
        property $count $((cases / 3)) MLC_SIM_MPS=$((count % 2 ? 0 : 1)) "${ours[@]}" ./job
    done
    check "$stack: a rank lacks memlocus" with_last_rank env
    check "$stack: a rank has --no-zero-copy" with_last_rank "$memlocus run --no-zero-copy --"
    check "$stack: MPI_Init is no fence" stands_back OMPI_MCA_async_mpi_init=1 "${ours[@]}" ./job
    check "$stack: there is no staging" stands_back MEMLOCUS_STAGING_LIMIT=0 "${ours[@]}" ./job
    on_gpu && return
    check "$stack: the GPUs cannot reach each other" stands_back MLC_SIM_NO_PEER_ACCESS=1 "${ours[@]}" ./job gpu-each
    property 4 $((cases / 3)) "${ours[@]}" ./job gpu-each
}

# Hydra starts a server for each host that it is given.
test_two_nodes() {
    # shellcheck disable=SC2317 # it replaces the one that run_job calls
    stack_run() { launch -launcher fork -hosts 127.0.0.1,127.0.0.2 -localhost 127.0.0.1 -- setpriv --pdeathsig KILL env "$@"; }
    check "$stack: two nodes" stands_back "${ours[@]}" ./job
}

on_each_stack test_stack
if ! on_gpu; then mkdir nodes && cd nodes && MLC_MPI_STACKS=debian-mpich on_each_stack test_two_nodes; fi
