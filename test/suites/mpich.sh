#!/usr/bin/env bash
# The adapter for the MPICH family, on MVAPICH. Each fault has a control in which stock shows it.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
# shellcheck source=test/support/modes.sh
. "$source_dir/test/support/modes.sh"
# shellcheck source=test/support/job.sh
. "$source_dir/test/support/job.sh"

export MEMLOCUS_ZERO_COPY=no # routing would take the buffers before the adapters see them

if ! use_stack mvapich >missing; then
    skip "the MPICH adapter" "$(<missing)"
    exit
fi
adapted=("$memlocus" run --)

# In each order of linking, on which it depends whether MPICH sees a free.
build_jobs() {
    local shared=-l:libcudart.so.12 libraries=("-Wl,--no-as-needed" "-L$mpi_libraries")
    build_job static
    link_job runtime-first "${libraries[@]}" "$shared" -lmpi
    link_job mpi-first "${libraries[@]}" -lmpi "$shared"
    link_job linked "${libraries[@]}" "$shared" -lmpi -L"$build_dir/src/adapter/.libs" -lmemlocus-mpi
}

the_setting_turns_it_off() {
    fails_with "wrong data" MEMLOCUS_MPICH=no UCX_MEM_LOG_LEVEL=info "${adapted[@]}" ./static mpich-reuse
    expect_logged "MPICH is left alone: MEMLOCUS_MPICH is no"
}

# MPICH 5's library for the standard ABI exports none of MPICH's inner names.
attaches_without_inner_names() {
    local library
    library=$(readelf -d ./static | grep -oP 'libmpi\.so[.0-9]*')
    cp -a "$mpi_libraries" plain-names
    sed 's/MPIR_Dup_fn/MPIR_Dup_xx/g' "$mpi_libraries/$library" >plain-names/copy
    mv plain-names/copy "plain-names/$library"
    passes "LD_PRELOAD=$PWD/plain-names/$library" UCX_MEM_LOG_LEVEL=info "${adapted[@]}" ./static mpich-reuse
    expect_logged "answering MPICH's pointer checks"
}

# report_counts_what_was_sent SCENARIO COUNT
# With this order of linking, MPICH asks the same questions at a free as at a send.
report_counts_what_was_sent() {
    passes MEMLOCUS_REPORT=text "$memlocus" run ./mpi-first "$1"
    expect_match "$output" "^mpich adapter: in effect"
    expect_equal "$(grep -ac "could not go zero-copy: $2" <<<"$output")" 2
}

check "the jobs build" build_jobs
refused=async,per-thread,own-pool,vmm # by IPC
all=("mpich-asks-once:host,device" mpich-reuse mpich-reuse-otherwise
    {both-ways,with-device-memory,ipc-into,broadcast,get-to-device}:"$refused" own-calls device-reset)
for program in static runtime-first mpi-first; do
    in_background check "$program: no stale handle, no crash, and a reset may come first" \
        passes_quietly "${adapted[@]}" ./$program "${all[@]}"
done
in_background check "so it is when the adapter is linked last" passes_quietly ./linked "${all[@]}"

in_background check "stock sends old data with the static runtime" \
    fails_with "wrong data" ./static mpich-reuse
in_background check "stock sends old data with -lcudart before -lmpi" \
    fails_with "wrong data" ./runtime-first mpich-reuse
in_background check "stock fails in MPI_Finalize after a reset" \
    fails_with "^passed device-reset$" ./mpi-first device-reset
wait
not_on_gpu

in_background check "stock asks the driver about host messages" \
    fails_with "warm messages asked the driver" ./static mpich-asks-once:host
in_background check "MEMLOCUS_MPICH=no turns the adapter off" the_setting_turns_it_off
in_background check "it attaches to a library that exports only the standard names" attaches_without_inner_names
in_background check "no handle is stale without hooks" \
    passes_quietly UCX_MEM_CUDA_HOOK_MODE=none "${adapted[@]}" ./static "${all[@]:1}"
in_background check "nor with redirected imports alone" \
    passes_quietly UCX_MEM_CUDA_HOOK_MODE=reloc "${adapted[@]}" ./runtime-first "${all[@]:1}"
in_background check "nor with routing" \
    passes_quietly "$memlocus" run --zero-copy -- ./mpi-first "${all[@]/ipc-into/both-ways}"
in_background check "nor among thousands of buffers" \
    passes_quietly MPIR_CVAR_CH4_IPC_GPU_P2P_THRESHOLD=1 "${adapted[@]}" ./static mpich-many
in_background check "the report lists buffers that were kept off IPC" \
    report_counts_what_was_sent both-ways:$refused '[1-9]'
in_background check "but none that was only freed" report_counts_what_was_sent mpich-frees-unsent 0
in_background check "a setting that forces IPC on pool memory is named" \
    fails_with "fatal: MPICH insists on IPC.*P2P_THRESHOLD" \
    MPIR_CVAR_CH4_IPC_GPU_P2P_THRESHOLD=0 "${adapted[@]}" ./static both-ways:async
in_background check "so is a reset that came before a GPU message" \
    fails_with "warn.*the device was reset" "${adapted[@]}" ./static device-reset both-ways:device
wait
