#!/usr/bin/env bash
# What the adapters answer on the send path, what that costs, and that it holds under churn.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
# shellcheck source=test/support/modes.sh
. "$source_dir/test/support/modes.sh"
# shellcheck source=test/support/job.sh
. "$source_dir/test/support/job.sh"

export MEMLOCUS_ZERO_COPY=no # routing would take the buffers before the adapters see them

check_addr_agrees() {
    ranks=1 succeeds ucx "$memlocus" run -- ./job check-addr
    expect_match "$output" "^agreed on managed$"
    on_gpu || expect_equal "$(grep -Ev '^(agreed on|passed) ' <<<"$output")" ""
}

# warm_messages_are_free PML
# smcuda would pass even a short message by IPC, which has questions of its own for the driver.
warm_messages_are_free() {
    succeeds "$1" OMPI_MCA_btl_smcuda_use_cuda_ipc=0 "$memlocus" run -- ./job cuda-first warm-queries:host,device
    expect_equal "$(grep -v ^passed <<<"$output" | sort -u)" $'device: 0 queries\nhost: 0 queries'
}

# decisions_are_logged PML EXTENDED_REGEX
decisions_are_logged() {
    succeeds "$1" UCX_MEM_LOG_LEVEL=trace "$memlocus" run -- ./job ways:small
    expect_logged "$2"
}

# The control: the count is of the calls that stock makes.
stock_queries() {
    succeeds ob1 OMPI_MCA_btl_smcuda_use_cuda_ipc=0 ./job cuda-first warm-queries:host,device
    expect_match "$output" "^host: [1-9]"
    expect_match "$output" "^device: [1-9]"
}

# sync_memops_is_set COMMAND...
sync_memops_is_set() {
    succeeds ucx "$@" ./job cuda-first sync-memops
    expect_match "$output" "^passed sync-memops$"
}

# survives_churn PML TRANSPORT
survives_churn() {
    if [[ $2 == TCP ]]; then
        export UCX_TLS=self,tcp,cuda_copy UCX_NET_DEVICES=lo
        [[ $1 == ucx ]] || OMPI_MCA_btl=self,tcp
    fi
    ranks=4 succeeds "$1" "$memlocus" run -- ./job cuda-first threads:multiple churn
    # UCX and smcuda log mappings that they fail to make, and go another way.
    output=$(grep -av 'cuIpcOpenMemHandle() failed: already mapped$' <<<"$output")
    if on_gpu; then output=$(grep -a ^passed <<<"$output"); fi
    expect_equal "$output" "passed churn"
}

if ! use_cuda_mpi >missing; then
    skip "the adapters answer on the send path" "$(<missing)"
    exit
fi
choose_runtime "the adapters answer on the send path"
check "the test program builds" build_job job

in_background check "check_addr agrees with the original, side effects included" check_addr_agrees
in_background check "a buffer's first message sets SYNC_MEMOPS" \
    sync_memops_is_set "$memlocus" run --
in_background check "a buffer's first message sets SYNC_MEMOPS through the plugin" \
    sync_memops_is_set "UCX_PLUGIN_PATH=$build_dir/src/adapter/ucx/.libs"

# Only the simulated driver counts, and only with entry patches are GPU buffers cached.
if ! on_gpu && [[ ${modes[0]} == *" bistro" ]]; then
    for pml in ucx ob1; do
        in_background check "a warm message makes no pointer query: pml $pml" \
            warm_messages_are_free $pml
    done
    in_background check "without memlocus, it does" stock_queries
    in_background check "level trace shows the answers given to Open MPI" \
        decisions_are_logged ob1 'trace: ompi: check_addr\(0x.*\) is device memory on GPU 0'
    in_background check "level trace shows the answers given to UCX" \
        decisions_are_logged ucx 'trace: ucx: lookup of 0x.*: memory type 1$'
fi
on_gpu || in_background check "a buffer's first message sets SYNC_MEMOPS on a CUDA 12.0 driver" \
    sync_memops_is_set MLC_SIM_VERSION=12000 "$memlocus" run --
wait

for pml in ucx ob1; do
    for transport in "shared memory" TCP; do
        check "four threaded ranks survive allocation churn: pml $pml, $transport" \
            survives_churn $pml "$transport"
    done
done
