#!/usr/bin/env bash
# Random calls on GPU memory of every kind come out as they do on host memory.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
# shellcheck source=test/support/routing.sh
. "$source_dir/test/support/routing.sh"

if on_gpu; then cases=${MLC_MPI_CASES:-24}; else cases=${MLC_MPI_CASES:-48}; fi
seed=${MLC_MPI_SEED:-1}

# properties LABEL CASES "PROPERTY..." COMMAND...
# Each job has seeds of its own.
properties() {
    local name words=''
    for name in $3; do
        [[ $name != files ]] || ! has_cuda || continue
        [[ $name == files ]] && words+=" random-files:$(($2 / 2))" || words+=" random-$name:$2"
    done
    check_scenarios "$stack, $1" "$words" "${@:4}" attach-buffer "seed:$seed"
    seed=$((seed + cases))
}

test_stack() {
    local main="messages restarts exchanges collectives reductions" few=$((cases / 3))
    # shellcheck disable=SC2016
    local odd_ranks_stock=(bash -c '((${OMPI_COMM_WORLD_RANK:-$PMI_RANK} % 2 == 0)) || shift 3
        exec "$@"' rank)

    properties "2 ranks" "$cases" "$main null-peers cancellations freed-requests truncations mistakes
        local-reductions packing overflows accesses accesses-of-own-memory files" "${ours[@]}" ./job
    ranks=3 properties "3 ranks in turns, little staging" $few "$main packing accesses files" \
        MLC_SIM_MPS=0 MEMLOCUS_STAGING_LIMIT=64k "${ours[@]}" ./job
    ranks=4 properties "4 ranks in turns, two without memlocus" $few "$main" MLC_SIM_MPS=0 \
        "${odd_ranks_stock[@]}" "${ours[@]}" ./job stock-only:host
    on_gpu && return

    ranks=1 properties "1 rank" $few "$main" "${ours[@]}" ./job
    ranks=4 properties "4 ranks, two GPUs in each" $few "$main packing" "${ours[@]}" ./job two-gpus
    local entry entries=(cuMemHostAlloc)
    if has_cuda; then entries+=(cuMemAlloc_v2); fi
    for entry in "${entries[@]}"; do
        properties "$entry fails" $few "$main" "${ours[@]}" ./job "refusing:$entry"
    done
}

on_each_stack test_stack
