# shellcheck shell=bash disable=SC2154
# For suites that run the MPI test program of test/mpi; source it after suite.sh, and choose a stack
# as mpi.sh says.
#
#     use_stack ob1 >missing || { skip "..." "$(<missing)" && exit; }
#     check "the job builds" build_job job
#     check "..." passes "$memlocus" run -- ./job cuda-first vector:device,async

# shellcheck source=test/support/mpi.sh
. "$source_dir/test/support/mpi.sh"

export MLC_TEST_WAYS=$build_dir/test/mpi/.libs

# compile_job OUTPUT FLAG...
compile_job() {
    local directory source pids=() pid status=0
    directory=$(mktemp -d)
    for source in "$source_dir"/test/mpi/{harness,property,scenarios}/*.c; do
        mpi_cc "${@:2}" -c -o "$(mktemp -p "$directory" --suffix=.o)" "$source" &
        pids+=($!)
    done
    for pid in "${pids[@]}"; do wait "$pid" || status=$?; done
    ((status == 0)) && ld -r -o "$1.part" "$directory"/*.o && mv "$1.part" "$1"
}

# Prints the path of the program's object for the chosen MPI. The first suite that needs it compiles
# it, and the build directory keeps it for as long as nothing that went into it changes.
job_object() {
    local cuda=$source_dir/test/sim flags mpi contents
    flags=(-std=gnu11 -g1 -fno-optimize-sibling-calls -D_GNU_SOURCE -fPIC -fvisibility=hidden -I"$source_dir/src/include")
    if on_gpu; then cuda=${CUDA_HOME:-/usr/local/cuda}/include; else flags+=(-Wall -Wextra -Werror); fi
    flags+=(-isystem "$cuda")
    mpi=$build_dir/test/mpi/job-$(cksum <<<"$mpirun $cuda" | cut -d' ' -f1)
    contents=$({
        echo "${flags[*]} $(configured CC) $(configured CFLAGS)"
        cat "$source_dir"/{test/mpi/*/*.[ch],test/sim/*.h,src/include/memlocus.h}
    } | cksum | cut -d' ' -f1)
    mkdir -p "${mpi%/*}"
    (
        flock 9
        [[ -e $mpi-$contents.o ]] || { rm -f "$mpi"-*.o && compile_job "$mpi-$contents.o" "${flags[@]}"; }
    ) 9>"$mpi.lock" >&2 && echo "$mpi-$contents.o"
}

# link_job OUTPUT ARGUMENT...
# The arguments name a CUDA runtime.
link_job() {
    local object
    object=$(job_object) && mpi_compile -o "$1" "$object" "${@:2}" -rdynamic -ldl -lrt -pthread
}

# build_job OUTPUT [ARGUMENT...]
# With the static runtime, which it keeps to itself. The arguments are for the linker.
build_job() {
    link_job "$@" "$(static_runtime)" -Wl,--exclude-libs,libcudart_static.a -lstdc++
}

# run_job [VARIABLE=VALUE...] COMMAND...
# Leaves what was printed in $output. The ranks write to a file, since Hydra may lose their output.
run_job() {
    local status=0 log
    log=$(mktemp)
    # shellcheck disable=SC2016,SC2094
    stack_run bash -c 'exec env "$@" >>"$0" 2>&1' "$log" "$@" >>"$log" 2>&1 || status=$?
    output=$(tr -d '\0' <"$log")
    return $status
}

# passes [VARIABLE=VALUE...] COMMAND...
passes() {
    run_job "$@" && [[ $output == *"passed "* ]] &&
        [[ $stack != ucx || $output != *"UCX lacks its CUDA"* ]] && return
    echo "the job failed:"
    tail -n 30 <<<"$output"
    return 1
}

# expect_quiet [EXTENDED_REGEX]
# The job printed nothing but the harness's lines, and those that match. Only a real machine may lack
# a way, or refuse to pin smcuda's memory, which Open MPI reports with or without memlocus.
# shellcheck disable=SC2120 # suites pass it
expect_quiet() {
    local script="/^(passed|trying|delivered|UCX (has|lacks)) /d${1:+; /$1/d}"
    if on_gpu && [[ $stack == mvapich ]]; then
        script='/memlocus\[/!d' # it has warnings of its own there
    elif on_gpu; then
        script+='; /^unsupported /d; /^The call to cuMemHostRegister/,/^-{9,}$/d; /^-{9,}$/d'
        script+='; /help message .* cuMemHostRegister/d; /orte_base_help_aggregate/d'
        script+='; /ORTE_ERROR_LOG: .* util.show_help.c/d'
    fi
    expect_equal "$(sed -E "$script" <<<"$output")" ""
}

# passes_quietly [VARIABLE=VALUE...] COMMAND...
passes_quietly() { passes "$@" && expect_quiet; }

# fails_with EXTENDED_REGEX [VARIABLE=VALUE...] COMMAND...
fails_with() { expect_crash run_job "${@:2}" && expect_match "$output" "$1"; }

# crashes_on WAY [VARIABLE=VALUE...] COMMAND...
# The job gets as far as that way's buffer, and no further.
crashes_on() {
    fails_with "^trying $1$" "${@:2}" "ways:$1" && [[ $output != *"delivered $1"* ]]
}

# check_scenarios LABEL "SCENARIO..." [VARIABLE=VALUE...] COMMAND...
# A test for each scenario, all from one job. Those after a failure get a new one.
check_scenarios() {
    local label=$1 left status
    read -rd '' -a left <<<"$2"
    while ((${#left[@]})); do
        status=0
        run_job "${@:3}" "${left[@]}" || status=$?
        while ((${#left[@]})) && [[ $'\n'$output$'\n' == *$'\n'"passed ${left[0]}"$'\n'* ]]; do
            printf '1..1\nok - %s: %s\n' "$label" "${left[0]}"
            left=("${left[@]:1}")
        done
        if ((${#left[@]})); then
            check "$label: ${left[0]}" expect_match "$output" "^passed ${left[0]}$"
            left=("${left[@]:1}")
        else
            check "$label: the job ends well, and quietly" ended_quietly $status
        fi
    done
}

# $noise may match lines that mean nothing.
ended_quietly() { expect_quiet "${noise:-}" && expect_equal "status $1" "status 0"; }
