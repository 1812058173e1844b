#!/usr/bin/env bash
# Routing keeps its rules toward CUDA and toward the MPI.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
# shellcheck source=test/support/routing.sh
. "$source_dir/test/support/routing.sh"

if on_gpu; then cases=${MLC_MPI_CASES:-24}; else cases=${MLC_MPI_CASES:-48}; fi
contiguous=send,isend,persistent,self,bcast

# Prints the scenarios that hold the chosen stack to the waits of stock.
stock_waits() {
    case $stack in
        ucx | as-shipped)
            echo after-default-stream:strided,allgather,allreduce,pack
            echo beside-default-stream:$contiguous
            ;;
        mvapich) echo beside-default-stream:$contiguous,allgather,allreduce ;;
        *) echo after-default-stream:all ;;
    esac
    # ob1 itself waits for the default stream while it makes progress.
    [[ $stack == ob1 || $stack == ompi4 ]] || echo tests-never-block:async
    has_cuda && echo isend-returns:async start-returns:async
}

# Stock UCX waits for the whole context at its first plain GPU buffer, however short.
warm_up() { [[ $stack != ucx && $stack != as-shipped ]] || echo beside-kernel:strided,allreduce short-warm-up; }

with_threads() {
    echo beside-capture:all
    [[ $stack != mvapich ]] || echo churn
    # smcuda complains of a thread that has no context, and MPICH 4.0's MPI_Request_free takes no lock.
    [[ $stack == ob1 || $stack == ompi4 ]] || echo completed-elsewhere:device,async
    [[ $stack == debian-mpich ]] || echo "random-threads:$((cases / 3))"
}

pairs() {
    echo beside-endless-work:$contiguous,allreduce tests-beside-endless-work:async
    echo {empty-receives,many-tests,progress}-beside-default-stream:async
    # UCX keeps short pool messages, and stock does not wait for them there.
    [[ $stack == ucx || $stack == as-shipped ]] && echo freed-before-disconnect:device || echo freed-before-disconnect:device,async
    echo requests-without-flush:async null-neighbours:async
    echo to-host-at-bottom:device,async ignored-origin:device,async
    echo attached-buffer:device,host,async,managed
    has_cuda && echo long-parts:async managed-reduction-returns
    [[ $stack == debian-ompi ]] || echo get-into-window:managed
    [[ $stack != mvapich && $stack != standard ]] || echo freed-before-session-ends:async
}

managed_pages_may_move() {
    passes UCX_MEM_LOG_LEVEL=debug "${ours[@]}" ./job cuda-first persistent-managed \
        oversized-managed-receive
    expect_logged 'MPI_Send_init: device hop, 4194304 bytes'
    expect_logged 'MPI_Recv_init: device hop, 4194304 bytes'
    expect_logged 'MPI_Sendrecv: device hop, 4194304 bytes'
}

# own_neighbour_takes KIB WAY
own_neighbour_takes() {
    passes UCX_MEM_LOG_LEVEL=debug "${ours[@]}" ./job cuda-first agree "own-neighbour:$1"
    expect_equal "$(grep -aoP 'MPI_Neighbor_alltoallv: \K[a-z ]+' <<<"$output" | sort -u)" "$2"
}

# UCC takes the simulated driver's memory for the host's, which only managed memory survives.
ucc_keeps_its_collectives() {
    passes UCX_MEM_LOG_LEVEL=debug OMPI_MCA_coll=^han OMPI_MCA_coll_ucc_enable=1 \
        OMPI_MCA_coll_ucc_priority=100 UCC_TLS=ucp,self "${ours[@]}" ./job \
        broadcast:managed alltoall:managed both-ways:async
    expect_equal "$(grep -aoP 'MPI_(Bcast|Alltoall): \K[a-z ]+' <<<"$output" | sort -u)" direct
    expect_logged 'MPI_Send: (device|host) hop'
}

# Without the function that says so, nothing tells that this MPICH lacks CUDA.
unknown_mpi_keeps_its_ways() {
    local library
    library=$(ldd ./job | awk '$1 ~ /^libmpich\./ { print $3 }')
    sed 's/MPIX_Query_cuda_support/MPIX_Query_cuda_suppxxx/g' "$library" >unknown-mpi.so
    passes UCX_MEM_LOG_LEVEL=debug "LD_PRELOAD=$(sanitizer_runtimes)$PWD/unknown-mpi.so" \
        "${ours[@]}" ./job own-block-of-two-types:managed periodic-face:managed
    expect_equal "$(grep -aoP 'mpi: (MPI_\w+: )?\K[a-z ]+(?=, \d+ bytes)' <<<"$output" | sort -u)" direct
}

every_thread_counts() {
    passes UCX_MEM_LOG_LEVEL=debug "${ours[@]}" ./job threads:multiple second-thread-goes-directly
    expect_logged 'MPI_Recv: direct, as usual for its memory'
    expect_logged 'MPI_Recv: host hop, 8388608 bytes'
}

# takes_turns COUNT WORD...
# So many ranks find that they do, and each has its transport's streams pass its kernels.
takes_turns() {
    passes UCX_MEM_LOG_LEVEL=debug "${@:2}" agree both-ways:device reuse
    expect_equal "$(grep -ac 'this process takes turns' <<<"$output")" "$1"
    expect_logged "a transport's new stream gets the highest priority"
}

# Neither rank can do a copy within the GPU, so these messages can only have made the detour.
short_messages_pass_full_gpu() {
    passes MLC_SIM_MPS=0 "${ours[@]}" ./job cuda-first agree old-buffer-beside-full-gpu
}

window_is_refused() {
    passes "${ours[@]}" ./job refused-window:device,async,vmm actions:send
    expect_logged 'error: MPI_Win_create: this MPI has no CUDA support'
    expect_logged 'error: MPI_Win_attach: this MPI has no CUDA support'
}

test_stack() {
    local more=''
    [[ $stack == *ompi* || $stack == mvapich ]] || more=partitioned # MVAPICH aborts after one

    case $stack in
        ucx | ob1 | ompi4) more+=" agree own-block:on-gpu own-block-of-two-types:device,async" ;;
        *) more+=" own-block" ;;
    esac

    # A job's first scenario finds no kernel loaded and no staging made.
    check_scenarios "$stack" "$(warm_up) beside-kernel:all calls-in-finalize
        $(stock_waits) shared-handles:async $more many-requests:async many-types:async
        periodic-face:device,managed post-for-finalize" \
        "${ours[@]}" ./job
    # With threads, ob1 has written into the gaps of a host buffer. One fragment at a time keeps them in order.
    check_scenarios "$stack, with threads" "$(with_threads)" OMPI_MCA_pml_ob1_send_pipeline_depth=1 \
        "${ours[@]}" ./job threads:multiple attach-buffer
    check_scenarios "$stack" "agree $(pairs)" "${ours[@]}" ./job
    if [[ $stack == debian-ompi ]]; then # osc rdma reaches a window without a call of its owner's
        OMPI_MCA_osc=^ucx check_scenarios "$stack" get-into-window:managed "${ours[@]}" ./job
    elif [[ $stack == ucx ]]; then # on later drivers, UCX sets a flag of the whole context
        check_scenarios "$stack" sync-memops-after-pack MLC_SIM_VERSION=12000 "${ours[@]}" ./job
        check_scenarios "$stack" "first-calls-beside-kernel first-message-waits:vmm" "${ours[@]}" ./job
        check_scenarios "$stack" "first-message-waits:async longer-messages-beside-kernel:async" "${ours[@]}" ./job
        check_scenarios "$stack" "lone-broadcast-beside-kernel longer-message-on-a-new-thread:async" \
            "${ours[@]}" ./job threads:serialized
        check_scenarios "$stack, without context events" "short-warm-up beside-kernel:all" \
            MEMLOCUS_CONTEXT_EVENTS=no "${ours[@]}" ./job
        check_scenarios "$stack, in mode reloc" "first-calls-beside-kernel short-warm-up beside-kernel:isend" \
            UCX_MEM_CUDA_HOOK_MODE=reloc "${ours[@]}" ./job
        check_scenarios "$stack, CUDA first" first-calls-beside-kernel "${ours[@]}" ./job cuda-first
    fi
    if [[ $stack == ucx ]] && ! on_gpu; then # UCX then keeps more of the messages
        check_scenarios "$stack, in turns" "$(warm_up) beside-kernel:all $(stock_waits)" MLC_SIM_MPS=0 "${ours[@]}" ./job
        check_scenarios "$stack, in turns" beside-capture:all MLC_SIM_MPS=0 "${ours[@]}" ./job threads:multiple
    elif [[ $stack == as-shipped ]] && ! on_gpu; then
        check_scenarios "$stack, without pinned memory" broadcast-of-one-block \
            "${ours[@]}" ./job refusing:cuMemHostAlloc
    fi
    if has_cuda; then
        check_scenarios "$stack" "first-slab-beside-kernel successor-beside-kernel" "${ours[@]}" ./job cuda-first
    fi
    if has_cuda && ! on_gpu; then
        check "$stack: ranks on one GPU take turns" takes_turns 2 MLC_SIM_MPS=0 "${ours[@]}" ./job cuda-first
        check "$stack: not under MPS" takes_turns 0 "${ours[@]}" ./job cuda-first
        check "$stack: nor with a GPU each" takes_turns 0 MLC_SIM_MPS=0 "${ours[@]}" ./job gpu-each cuda-next
        check "$stack: a short message needs no turn" short_messages_pass_full_gpu
    fi
    if [[ $stack == ob1 ]] || { [[ $stack == ucx ]] && ! lacks_mps; }; then # in turns, UCX keeps them
        check "$stack: managed pages that kernels may use stay on the GPU" managed_pages_may_move
    fi
    case $stack in
        ob1)
            check "$stack: a long face to the rank itself makes a host hop" \
                own_neighbour_takes 4096 "host hop"
            check "$stack: a short one does not" own_neighbour_takes 64 "device hop"
            ;;
        ucx) on_gpu || check "$stack: UCC keeps its collectives" ucc_keeps_its_collectives ;;
        mvapich)
            check "$stack: a thread whose buffers go directly counts too" every_thread_counts
            check_scenarios "$stack" "agree beside-global-capture:all" "${ours[@]}" ./job cuda-first
            ;;
        debian-mpich) check "an unknown MPI keeps its ways" unknown_mpi_keeps_its_ways ;;
    esac
    if [[ $stack == ucx || $stack == debian-mpich ]]; then
        check_scenarios "$stack" many-blocks:async "${ours[@]}" ./job
    fi
    # A transport that knows CUDA may serve a window, may fail beside a global capture, and keeps
    # handles that a reset invalidates.
    if [[ $stack != as-shipped ]] && ! has_cuda; then
        check "$stack: a GPU window is refused, with its cause" window_is_refused
        check_scenarios "$stack" "beside-global-capture:all $(on_gpu || echo context-is-kept:device,async)
            actions-around-reset:all" "${ours[@]}" ./job
    fi
}

on_each_stack test_stack
