#!/usr/bin/env bash
# The adapter for the MPICH family, on MVAPICH. Each fault has a control in which stock shows it.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
# shellcheck source=test/support/modes.sh
. "$source_dir/test/support/modes.sh"
# shellcheck source=test/support/mpi.sh
. "$source_dir/test/support/mpi.sh"

if ! use_stack mvapich >missing; then
    skip "the MPICH adapter" "$(<missing)"
    exit
fi
choose_runtime "the MPICH adapter"
adapted=("$memlocus" run --)

build_jobs() {
    local job=(-D_GNU_SOURCE -Wall -Wextra -Werror -c "$source_dir/test/adapter/mpich/job.c")
    local include=$source_dir/test/sim driver=$build_dir/test/sim/.libs/libcuda.so.1
    local shared=-l:libcudart.so.12 libraries=("-Wl,--no-as-needed" "-L$mpi_libraries" -pthread -ldl)
    if on_gpu; then include=${CUDA_HOME:-/usr/local/cuda}/include; fi
    mpi_compile -isystem "$include" -Wno-unused-command-line-argument -o job.o "${job[@]}"
    build_with_static_runtime static job.o
    mpi_compile -o runtime-first job.o "${libraries[@]}" "$shared" -lmpi "$driver"
    mpi_compile -o mpi-first job.o "${libraries[@]}" -lmpi "$shared" "$driver"
    mpi_compile -o linked job.o "${libraries[@]}" "$shared" -lmpi "$driver" \
        -L"$build_dir/src/adapter/.libs" -lmemlocus-mpi
    build_job ways static "$source_dir/test/adapter/mpi/main.c"
}

# job [VARIABLE=VALUE...] COMMAND...
# The ranks write to a file, since Hydra may lose what they print. It ends up in $output.
job() {
    local status=0 log
    log=$(mktemp)
    # shellcheck disable=SC2016,SC2094
    stack_run bash -c 'exec env "$@" >>"$0" 2>&1' "$log" "$@" >>"$log" 2>&1 || status=$?
    output=$(tr -d '\0' <"$log")
    return $status
}

# passes [VARIABLE=VALUE...] COMMAND... LAST_SCENARIO
passes() {
    job "$@" || { echo "the job failed: $output" && return 1; }
    expect_match "$output" "^passed ${*: -1}$"
    # A real machine's MPI may have warnings of its own.
    expect_equal "$(sed '/^passed /d' <<<"$output")" "" || on_gpu
    [[ $output != *memlocus\[* ]]
}

# fails_with EXTENDED_REGEX [VARIABLE=VALUE...] COMMAND...
fails_with() {
    expect_crash job "${@:2}"
    expect_match "$output" "$1"
}

every_way_delivers() {
    job "$@" "${adapted[@]}" ./ways after lasting || { echo "$output" && return 1; }
    expect_delivered runtime-ipc-import
    on_gpu || expect_equal "$(sed -E '/^(UCX (has|lacks)|trying|delivered) /d' <<<"$output")" ""
}

stock_crashes_on() {
    expect_crash job ./ways after "$1"
    expect_match "$output" "^trying $1$"
    [[ $output != *"delivered $1"* ]]
}

the_setting_turns_it_off() {
    fails_with "wrong data" MEMLOCUS_MPICH=no UCX_MEM_LOG_LEVEL=info "${adapted[@]}" ./static reuse
    expect_logged "MPICH is left alone: MEMLOCUS_MPICH is no"
}

# With this order of linking, MPICH asks the same questions at a free as at a send.
report_counts_what_was_sent() {
    job "$memlocus" run --report -- ./mpi-first "$1"
    expect_match "$output" "^mpich adapter: in effect"
    expect_equal "$(grep -ac "could not go zero-copy: $2" <<<"$output")" 2
}

check "the test programs build" build_jobs
all=(host warm reuse reuse-otherwise refused own-calls reset)
for program in static runtime-first mpi-first; do
    in_background check "$program: no stale handle, no crash, and a reset may come first" \
        passes "${adapted[@]}" ./$program "${all[@]}"
done
in_background check "so it is when the adapter is linked last" passes ./linked "${all[@]}"
in_background check "every way that ends no context delivers" every_way_delivers

in_background check "stock sends old data with the static runtime" \
    fails_with "wrong data" ./static reuse
in_background check "stock sends old data with -lcudart before -lmpi" \
    fails_with "wrong data" ./runtime-first reuse
in_background check "stock crashes on VMM memory" stock_crashes_on vmm
in_background check "stock fails in MPI_Finalize after a reset" \
    fails_with "^passed reset$" ./mpi-first reset
wait
not_on_gpu

in_background check "stock asks the driver about host messages" \
    fails_with "host messages asked the driver" ./static host
in_background check "MEMLOCUS_MPICH=no turns the adapter off" the_setting_turns_it_off
in_background check "no handle is stale without hooks" \
    passes UCX_MEM_CUDA_HOOK_MODE=none "${adapted[@]}" ./static "${all[@]:2}"
in_background check "nor with redirected imports alone" \
    passes UCX_MEM_CUDA_HOOK_MODE=reloc "${adapted[@]}" ./runtime-first "${all[@]:2}"
in_background check "nor under --zero-copy" \
    passes "$memlocus" run --zero-copy -- ./mpi-first host reuse reuse-otherwise refused reset
in_background check "nor among thousands of buffers" \
    passes MPIR_CVAR_CH4_IPC_GPU_P2P_THRESHOLD=1 "${adapted[@]}" ./static many
in_background check "the report lists buffers that were kept off IPC" \
    report_counts_what_was_sent refused '[1-9]'
in_background check "but none that was only freed" report_counts_what_was_sent unsent 0
in_background check "a setting that forces IPC on pool memory is named" \
    fails_with "error: MPICH insists on IPC.*P2P_THRESHOLD" \
    MPIR_CVAR_CH4_IPC_GPU_P2P_THRESHOLD=0 "${adapted[@]}" ./static refused
in_background check "so is a reset that came before a GPU message" \
    fails_with "warn.*the device was reset" "${adapted[@]}" ./static reset send
wait
