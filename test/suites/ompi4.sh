#!/usr/bin/env bash
# Open MPI 4.1 over smcuda: what its adapter cures, and that stock needs the cure.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
# shellcheck source=test/support/modes.sh
. "$source_dir/test/support/modes.sh"
# shellcheck source=test/support/job.sh
. "$source_dir/test/support/job.sh"

export MEMLOCUS_ZERO_COPY=no # routing would take the buffers before the adapters see them

verbose=UCX_MEM_LOG_LEVEL=info
under=("$memlocus" run --)

# Open MPI 4.1 finishes starting CUDA at the first GPU buffer that it meets, so it matters which
# scenario comes first.
job=(./job threads:serialized cuda-next)
reset=(device-reset no-dead-events)

segfaults_on_host_vmm() { fails_with 'signal 11' "$@" "${job[@]}" host-vmm; }

switched_off() {
    segfaults_on_host_vmm "$verbose" MEMLOCUS_OMPI4=no "${under[@]}"
    expect_logged 'Open MPI 4\.1\..* is left alone: MEMLOCUS_OMPI4 is no'
}

# host_queries EXTENDED_REGEX COMMAND...
host_queries() {
    passes "${@:2}" ./job cuda-first warm-queries:host
    expect_equal "$(grep -acE "^host: $1 queries$" <<<"$output")" 2
}

# A rank that lacks the adapter receives by vader all the same.
one_rank_is_stock() {
    # shellcheck disable=SC2016
    passes "$verbose" bash -c '((OMPI_COMM_WORLD_RANK == 0)) || shift 3; exec "$@"' rank \
        "${under[@]}" "${job[@]}" order-of-lengths reuse
    expect_logged 'short host messages go by vader'
}

# carries TRANSPORT COMMAND...
carries() {
    passes "$verbose" "${@:2}" "${job[@]}" reuse ompi4-transport
    expect_match "$output" "^short host messages went by $1$"
}

# keeps_to_smcuda SETTING REASON
keeps_to_smcuda() {
    carries smcuda "$1" "${under[@]}"
    expect_logged "transports are left alone: $2"
}

reported() {
    passes "$memlocus" run --report --report-dir="$scratch" -- "${job[@]}" without-context:async
    local report
    report=$(cat "$scratch"/memlocus.rank0.*.txt)
    expect_match "$report" "^ompi4 adapter: in effect \(answering Open MPI 4\.1\."
    expect_match "$report" 'could not go zero-copy: 1'
}

system_mpi_is_left_alone() {
    build_job system
    passes "$verbose" "${under[@]}" ./system lengths:host
    expect_logged 'Open MPI 4\.[0-9.]* is left alone'
    [[ $output != *answering* ]]
}

ways_deliver_when_linked() {
    build_job linked -Wl,--no-as-needed "$build_dir/src/adapter/.libs/libmemlocus-mpi.so"
    passes_quietly ./linked older-buffers ways:all
    expect_delivered runtime-device-reset
}

if on_gpu; then
    : # a stack without CUDA shows nothing new there
elif use_system_mpi >missing; then
    check "an Open MPI 4.1 without CUDA is left alone" system_mpi_is_left_alone
else
    skip "an Open MPI 4.1 without CUDA is left alone" "$(<missing)"
fi

if ! use_stack ompi4 >missing; then
    skip "Open MPI 4.1 delivers" "$(<missing)"
    exit
fi
check "the job builds" build_job job

in_background check "host VMM that only the GPU may touch delivers, even as the first buffer" \
    passes_quietly "${under[@]}" "${job[@]}" host-vmm order-of-lengths reuse with-device-memory \
    "${reset[@]}"
in_background check "a thread without a context sends pool memory, even as the first buffer" \
    passes_quietly "${under[@]}" "${job[@]}" without-context:async reuse host-vmm "${reset[@]}"
in_background check "short host messages go by vader" carries vader "${under[@]}"
in_background check "stock crashes on that host VMM" segfaults_on_host_vmm
in_background check "so does memlocus with MEMLOCUS_OMPI4=no" switched_off
if ! on_gpu; then
    in_background check "stock aborts on that thread" \
        fails_with 'CUDA: Error in cuMemcpy' "${job[@]}" without-context:async
    in_background check "host VMM delivers if the ranks use the second GPU" \
        passes_quietly "${under[@]}" "${job[@]}" second-gpu host-vmm
    in_background check "stock's go by smcuda" carries smcuda
    in_background check "host messages still let the ranks agree on IPC" \
        passes_quietly "${under[@]}" "${job[@]}" ipc-after-host-messages
    in_background check "messages keep their order if the receiver is stock" one_rank_is_stock
    in_background check "without vader, smcuda carries them" \
        keeps_to_smcuda OMPI_MCA_btl=self,smcuda "it does not use both"
    in_background check "so it does if ob1 drops vader" \
        keeps_to_smcuda OMPI_MCA_btl_vader_single_copy_mechanism=none "ob1 drops vader"
    in_background check "the report names the adapter, and the buffer that IPC refuses" reported
    in_background check "a host message makes no pointer query" host_queries 0 "${under[@]}"
    in_background check "stock's makes some" host_queries '[1-9][0-9]*'
fi
wait

choose_runtime "every way delivers under Open MPI 4.1"
check "every way delivers when the adapter is linked, from buffers older than MPI_Init" \
    ways_deliver_when_linked
