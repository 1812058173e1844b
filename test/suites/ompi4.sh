#!/usr/bin/env bash
# Open MPI 4.1 over smcuda: what its adapter cures, and that stock needs the cure.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
# shellcheck source=test/support/modes.sh
. "$source_dir/test/support/modes.sh"
# shellcheck source=test/support/mpi.sh
. "$source_dir/test/support/mpi.sh"

verbose=UCX_MEM_LOG_LEVEL=info
under=("$memlocus" run --)

build_ways() {
    build_job ways static "$source_dir/test/adapter/mpi/main.c"
    build_job ways-linked static "$source_dir/test/adapter/mpi/main.c" \
        -Wl,--no-as-needed "$build_dir/src/adapter/.libs/libmemlocus-mpi.so"
}

# delivers_in_silence LAST COMMAND...
# Only a real machine may lack a way, or refuse to pin smcuda's memory.
delivers_in_silence() {
    succeeds ob1 "${@:2}"
    expect_delivered "$1"
    on_gpu && output=$(sed -E '/^unsupported /d; /^The call to cuMemHostRegister/,/^-{9,}$/d
        /^-{9,}$/d; /help message .* cuMemHostRegister/d; /orte_base_help_aggregate/d' <<<"$output")
    expect_equal "$(grep -aEv '^(UCX (has|lacks)|trying|delivered) ' <<<"$output")" ""
}

# crashes COMMAND...
crashes() {
    expect_crash stack_run "$@" >"$scratch/log" 2>&1
    output=$(tr -d '\0' <"$scratch/log")
    [[ $output != *delivered* ]]
}

segfaults_on_host_vmm() {
    crashes "$@" ./job host-vmm
    expect_match "$output" 'signal 11'
}

stock_aborts_on_a_new_thread() {
    crashes ./job thread
    expect_match "$output" 'CUDA: Error in cuMemcpy'
}

switched_off() {
    segfaults_on_host_vmm "$verbose" MEMLOCUS_OMPI4=no "${under[@]}"
    expect_logged 'Open MPI 4\.1\..* is left alone: MEMLOCUS_OMPI4 is no'
}

# host_queries EXTENDED_REGEX COMMAND...
host_queries() {
    succeeds ob1 "${@:2}" ./ways warm
    expect_equal "$(grep -acE "^host: $1 queries$" <<<"$output")" 2
}

# A rank that lacks the adapter receives by vader all the same.
one_rank_is_stock() {
    # shellcheck disable=SC2016
    succeeds ob1 "$verbose" "COMMAND=$memlocus" bash -c '
        if ((OMPI_COMM_WORLD_RANK == 0)); then exec "$COMMAND" run -- "$@"; else exec "$@"; fi' \
        rank ./job stream reuse
    expect_logged 'short host messages go by vader'
    expect_delivered reuse
}

# carries TRANSPORT COMMAND...
carries() {
    succeeds ob1 "$verbose" "${@:2}" ./job reuse transport
    expect_match "$output" "^short host messages went by $1$"
}

# keeps_to_smcuda SETTING REASON
keeps_to_smcuda() {
    carries smcuda "$1" "${under[@]}"
    expect_logged "transports are left alone: $2"
}

reported() {
    succeeds ob1 "$memlocus" run --report --report-dir="$scratch" -- ./job thread
    local report
    report=$(cat "$scratch"/memlocus.rank0.*.txt)
    expect_match "$report" "^ompi4 adapter: in effect \(answering Open MPI 4\.1\."
    expect_match "$report" 'could not go zero-copy: 1'
}

system_mpi_is_left_alone() {
    mpi_compile -o host_traffic "$source_dir/test/adapter/mpi/host_traffic.c"
    succeeds ob1 "$verbose" "${under[@]}" ./host_traffic
    expect_match "$output" '^delivered$'
    expect_logged 'Open MPI 4\.[0-9.]* is left alone'
    [[ $output != *answering* ]]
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
check "the job builds" build_with_static_runtime job -O1 -D_GNU_SOURCE -Wall -Wextra -Werror \
    "$source_dir/test/adapter/ompi4/job.c"

in_background check "host VMM that only the GPU may touch delivers, even as the first buffer" \
    delivers_in_silence reset "${under[@]}" ./job host-vmm stream reuse mixed reset
in_background check "a thread without a context sends pool memory, even as the first buffer" \
    delivers_in_silence reset "${under[@]}" ./job thread reuse host-vmm reset
in_background check "short host messages go by vader" carries vader "${under[@]}"
in_background check "stock crashes on that host VMM" segfaults_on_host_vmm
in_background check "so does memlocus with MEMLOCUS_OMPI4=no" switched_off
if ! on_gpu; then
    in_background check "stock aborts on that thread" stock_aborts_on_a_new_thread
    in_background check "host VMM delivers if the ranks use the second GPU" \
        delivers_in_silence host-vmm "${under[@]}" ./job second-gpu host-vmm
    in_background check "stock's go by smcuda" carries smcuda
    in_background check "host messages still let the ranks agree on IPC" \
        delivers_in_silence agreed "${under[@]}" ./job agreed
    in_background check "messages keep their order if the receiver is stock" one_rank_is_stock
    in_background check "without vader, smcuda carries them" \
        keeps_to_smcuda OMPI_MCA_btl=self,smcuda "it does not use both"
    in_background check "so it does if ob1 drops vader" \
        keeps_to_smcuda OMPI_MCA_btl_vader_single_copy_mechanism=none "ob1 drops vader"
    in_background check "the report names the adapter, and the buffer that IPC refuses" reported
fi
wait

choose_runtime "every way delivers under Open MPI 4.1"
check "the program of the ways builds" build_ways
in_background check "every way delivers, and a reset before MPI_Finalize is silent" \
    delivers_in_silence runtime-device-reset "${under[@]}" ./ways after
in_background check "so they do when linked, from buffers older than MPI_Init" \
    delivers_in_silence runtime-device-reset ./ways-linked before
if ! on_gpu; then
    in_background check "so they do without hooks" delivers_in_silence \
        runtime-device-reset UCX_MEM_CUDA_HOOK_MODE=none "${under[@]}" ./ways after
    in_background check "a host message makes no pointer query" host_queries 0 "${under[@]}"
    in_background check "stock's makes some" host_queries '[1-9][0-9]*'
fi
wait
