#!/usr/bin/env bash
# Routing on a GPU that is full of memory or of work. These jobs need the GPU to themselves.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
# shellcheck source=test/support/routing.sh
. "$source_dir/test/support/routing.sh"

test_stack() {
    # Stock's MPI_Allgather copies a rank's own block within the GPU, and so waits for room.
    local actions=send,isend,persistent,self,bcast,strided,allreduce,pack
    has_cuda || actions+=,allgather
    # Where ranks take turns, UCX keeps a non-blocking message, and waits for room as on stock.
    local in_turns=${actions/,isend/}
    if [[ $stack == ucx ]] && lacks_mps; then actions=$in_turns; fi
    check_scenarios "$stack" "growing-buffers agree beside-full-gpu:$actions host-beside-full-gpu" \
        "${ours[@]}" ./job
    if [[ $stack == ucx || $stack == as-shipped ]]; then
        check_scenarios "$stack, before any GPU message" host-beside-full-gpu "${ours[@]}" ./job cuda-first
    fi
    if [[ $stack == ucx ]]; then
        check_scenarios "$stack" mixed-beside-full-gpu "${ours[@]}" ./job cuda-first
        check_scenarios "$stack, in turns" "mixed-beside-full-gpu beside-full-gpu:$in_turns" MLC_SIM_MPS=0 \
            "${ours[@]}" ./job cuda-first
    fi
    check_scenarios "$stack" "sums-beside-full-gpu replaced-buffers:all replaced-buffers:one" "${ours[@]}" ./job cuda-first
    if has_cuda; then
        # Stock UCX passes a non-blocking message through fragments on the GPU, and so waits for room.
        actions=send,strided
        [[ $stack == ucx ]] || actions+=,isend
        check_scenarios "$stack, without entry hooks" "agree beside-full-gpu:$actions" \
            UCX_MEM_CUDA_HOOK_MODE=reloc "${ours[@]}" ./job cuda-first
    fi
    on_gpu && return
    # Or UCX takes 512 MiB for the memory that it stages itself.
    [[ $stack != ucx && $stack != as-shipped ]] || export UCX_RNDV_FRAG_MEM_TYPES=host
    check_scenarios "$stack, with a limit" "within-limit:8 oversized-receives" \
        MEMLOCUS_STAGING_LIMIT=8m "${ours[@]}" ./job
    if has_cuda; then check_scenarios "$stack" nearly-full-gpu "${ours[@]}" ./job; fi
}

alone=yes on_each_stack test_stack
