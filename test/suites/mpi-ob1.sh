#!/usr/bin/env bash
# Open MPI 5's ob1 sends GPU memory by smcuda and host memory by sm, whatever starts first.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
# shellcheck source=test/support/modes.sh
. "$source_dir/test/support/modes.sh"
# shellcheck source=test/support/job.sh
. "$source_dir/test/support/job.sh"

export MEMLOCUS_ZERO_COPY=no # routing would take the buffers before the adapters see them

export OMPI_MCA_osc=rdma # the one that uses ob1's transports
sources=$source_dir/test/adapter/mpi
ours=("$memlocus" run --)
# Only the simulated driver counts what is copied by IPC.
if on_gpu; then ipc='IPC or sm' sm='IPC or sm'; else ipc=IPC sm=sm; fi
# 4 MiB in fragments of 128 KiB, less their headers.
staged='33 smcuda fragments'

gpu=("long-path:device,device" "short-path:device,device")
host=short-path:host,host pool=long-path:async,async to_host=long-path:device,host

# job COMMAND...
# Open MPI must have nothing to say.
job() {
    passes "$@"
    expect_quiet '^([a-z]+ to [a-z]+, |rank [0-9] (has|destroyed) |.* memlocus\[[0-9]+\] info|.* UCX +INFO )'
}

expect_line() { expect_match "$output" "^$1$"; }

# each_takes_its_path [START]
each_takes_its_path() {
    job UCX_MEM_LOG_LEVEL=info "${ours[@]}" ./job "$@" "${gpu[@]}" $host long-path:host,host $pool \
        long-path:device,async $to_host long-path:host,device swapped-halves:device order-of-kinds \
        put:host device-reset count-destroyed
    expect_line "device to device, long: $ipc"
    expect_line "device to device, short: $ipc"
    expect_line "host to host, short: $sm"
    expect_line "async to async, long: $staged"
    expect_line "device to async, long: $ipc"
    expect_line "device to host, long: $staged"
    expect_line "host to device, long: 129 smcuda fragments" # of 32 KiB
    expect_logged "host messages go by sm, and GPU messages by smcuda"
    [[ $* == cuda-first ]] || on_gpu || expect_logged "pinned smcuda's shared segment"
    expect_line "rank 0 destroyed 0 handles"
    expect_line "rank 1 destroyed 0 handles"
}

stock_has_no_ipc_if_mpi_is_first() {
    job ./job "${gpu[@]}"
    expect_line "device to device, long: sm"
}

# A real driver crashes on a handle that has outlived its context.
stock_with_cuda_first() {
    passes ./job cuda-first $host $pool device-reset count-destroyed || on_gpu
    expect_line "host to host, short: 1 smcuda fragments"
    expect_line "async to async, long: $staged"
    [[ $output != *"destroyed 0 handles"* ]]
}

# Rank 1 only ever has host memory, and rank 2 takes no part.
host_ranks_get_no_context() {
    ranks=3 job "${ours[@]}" ./job barrier $host $to_host contexts
    expect_line "device to host, long: $staged"
    expect_line "rank 0 has contexts 1"
    expect_line "rank 1 has contexts 0"
    expect_line "rank 2 has contexts 0"
}

# Rank 0 asks for IPC long before rank 1 has a device to answer with.
a_late_rank_gets_ipc() {
    job "${ours[@]}" ./job barrier $to_host "${gpu[@]}"
    expect_line "device to device, long: $ipc"
}

# two_devices PATH [VARIABLE=VALUE]
two_devices() {
    job "${@:2}" "${ours[@]}" ./job gpu-each "${gpu[@]}" contexts
    expect_line "device to device, long: $1"
    expect_line "rank 0 has contexts 1"
    expect_line "rank 1 has contexts 2"
}

# As when each rank is allowed to see one GPU, and both call theirs 0.
ipc_that_never_works_is_given_up() {
    passes "${ours[@]}" ./job failing:cuIpcOpenMemHandle_v2 "${gpu[@]}" "${gpu[@]}"
    expect_line "device to device, long: $staged"
    expect_equal "$(grep -c 'Failed to register remote memory' <<<"$output")" 3
    expect_logged "cannot map a peer's GPU memory"
}

# Open MPI starts ob1's transports before it chooses.
ucx_is_unharmed() {
    OMPI_MCA_btl=self,sm,smcuda succeeds ucx,ob1 OMPI_MCA_pml_ucx_priority=100 OMPI_MCA_osc=ucx \
        "${ours[@]}" ./job "${gpu[@]}" $host put:host
    [[ $output != *smcuda* ]]
}

# beside_stock STOCK_RANK PATH [START]
beside_stock() {
    # shellcheck disable=SC2016
    job bash -c '((OMPI_COMM_WORLD_RANK != $0)) || shift 3; exec "$@"' "$1" \
        "${ours[@]}" ./job "${@:3}" $host "${gpu[@]}"
    expect_line "device to device, long: $2"
}

settings_are_obeyed() {
    job OMPI_MCA_btl_smcuda_use_cuda_ipc=0 OMPI_MCA_btl_smcuda_exclusivity=70000 \
        "${ours[@]}" ./job $host "${gpu[@]}"
    expect_line "host to host, short: 1 smcuda fragments"
    expect_line "device to device, long: $staged"
}

# tcp, on loopback, stands for a network that ranks with sm, as uct does.
no_network_joins_the_pair() {
    OMPI_MCA_btl=self,sm,smcuda,tcp passes OMPI_MCA_btl_tcp_exclusivity=65536 \
        OMPI_MCA_btl_base_verbose=1 "${ours[@]}" ./job $host "${gpu[@]}"
    expect_equal "$(grep -oP 'Using \K\w+(?= btl for send)' <<<"$output" | sort -u | xargs)" \
        "self sm smcuda"
}

open_mpi_6_is_answered() {
    local sim=$build_dir/test/sim/.libs
    local flags=(-I"$source_dir/test/sim" "$sources/ompi6.c" "-Wl,--no-as-needed")
    gcc -DLIBRARY -shared -fPIC -o libopen-pal.so "${flags[@]}" "$sim/libcuda.so.1"
    gcc -o ompi6 "${flags[@]}" "$PWD/libopen-pal.so" "$sim/libcudart.so.12"
    expect_match "$(./ompi6)" "^Open MPI was asked"
    expect_equal "$("${ours[@]}" ./ompi6 2>&1)" $'host: 0\ninitialised\nGPU: 1'
}

on_gpu || check "Open MPI 6.0, which hides its CUDA module, gets check_addr and nothing else" \
    open_mpi_6_is_answered

if ! use_stack ob1 >missing; then
    skip "ob1 uses IPC whatever starts first" "$(<missing)"
    exit
fi
check "the job builds" build_job job

for start in cuda-first "" barrier; do
    in_background check "each message takes its path, and a reset is harmless: ${start:-MPI first}" \
        each_takes_its_path $start
done
in_background check "stock, CUDA first: host messages go by smcuda, and dead handles are destroyed" \
    stock_with_cuda_first
in_background check "a rank that never uses the GPU gets no context" host_ranks_get_no_context
if ! on_gpu; then
    in_background check "stock, MPI_Init first: there is no IPC" stock_has_no_ipc_if_mpi_is_first
    in_background check "a rank that starts CUDA late still gets IPC" a_late_rank_gets_ipc
    in_background check "two GPUs use IPC, and each rank has only its own context" two_devices IPC
    in_background check "two GPUs without peer access stage" \
        two_devices "$staged" MLC_SIM_NO_PEER_ACCESS=1
    in_background check "IPC that never works is given up" ipc_that_never_works_is_given_up
    in_background check "pml ucx is unharmed by smcuda's being there" ucx_is_unharmed
    in_background check "beside a stock rank, CUDA first, there is IPC" beside_stock 0 IPC cuda-first
    for stock_rank in 0 1; do
        in_background check "beside stock rank $stock_rank, MPI_Init first, the job runs as stock" \
            beside_stock $stock_rank sm
    done
    in_background check "no network carries a node's messages" no_network_joins_the_pair
    in_background check "the user's settings of smcuda are obeyed" settings_are_obeyed
fi
wait
