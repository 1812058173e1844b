#!/usr/bin/env bash
# What a report, a timeline and a profiler are told of a job's MPI calls.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
# shellcheck source=test/support/reports.sh
. "$source_dir/test/support/reports.sh"

long=$((4 << 20))

# are_counted [OPTION]
are_counted() {
    reported "$@" -- ./job cuda-first counted
    holds "sums('MPI_Isend') == (3, $long * 7 // 4, $long // 4, $long)" \
        "sums('MPI_Irecv') == (3, 3 * $long, $long, $long)" \
        "sums('MPI_Waitall') == (6, 0, 0, 0) and len(call('MPI_Waitall')['by_site']) == 2" \
        "sums('MPI_Send_init')[:2] == (1, 0) and sums('MPI_Startall') == (3, 24000, 8000, 8000)" \
        "sums('MPI_Alltoallv')[:2] == (1, 1600) and sums('MPI_Sendrecv')[:2] == (1, 5000)" \
        "sums('MPI_Ssend')[:2] == (1, 0) and sums('MPI_Allreduce')[:2] == (1, 8)" \
        "sums('MPI_Isend', job) == (6, $long * 7 // 2, $long // 4, $long)" \
        "ways('MPI_Allreduce') == {'direct'}" "are_lines_right()"
}

have_their_ways() {
    local hop="'device hop' in ways('MPI_Isend')"
    has_cuda || [[ $stack == as-shipped ]] || hop=${hop/device/host}
    are_counted
    on_gpu || holds "$hop" "ways('MPI_Sendrecv') == {'kernel'} and job['changed_calls'] >= 8"
}

are_counted_without_routing() {
    are_counted --no-zero-copy
    holds "ways('MPI_Isend') == {'direct'} and job['changed_calls'] == 0"
    expect_match "$("$memlocus" report reports)" 'memlocus changed nothing'
}

# The two clocks are read round the same calls, so this compares no speeds.
time_is_the_programs() {
    reported --no-zero-copy -- ./job cuda-first late-sender
    local waited measured="call('MPI_Irecv')['seconds'] + call('MPI_Wait')['seconds']"
    waited=$(sed -n 's/^waited //p' <<<"$output")
    holds "$waited / 2 < $measured <= $waited + 1e-6" \
        "abs(finding('staged')['cost_seconds'] - ($measured)) < 1e-6" \
        "finding('staged')['call'] == 'MPI_Irecv'"
}

gives_one_report() {
    passes "$memlocus" run --report -- ./job cuda-first temporaries
    expect_equal "$(grep -ac '^== memlocus report' <<<"$output")" 1
    expect_match "$output" "^== memlocus report: ${ranks:-2} ranks of job, 20[0-9-]+ [0-9:]+ UTC ==$"
    expect_match "$output" ' 24.0 MiB +4.0 MiB  MPI_Send at pass \(.*transfer.c:[0-9]+\)$'
    expect_equal "$(find /dev/shm -ignore_readdir_race -name 'memlocus-report.*' -size +0)" ""
}

# is_printed RANKS COMMAND...
is_printed() {
    passes "${@:2}"
    expect_equal "$(grep -aoE '^== memlocus report: [0-9]+' <<<"$output")" "== memlocus report: $1"
}

# shellcheck disable=SC2016
is_printed_by_the_audible_rank() {
    local rank
    for rank in 0 1; do
        is_printed 2 bash -c '((${OMPI_COMM_WORLD_RANK:-$PMI_RANK} != $0)) || exec 2>/dev/null
            exec "$@"' $rank "$memlocus" run --report -- ./job cuda-first plain
    done
}

outlives_a_late_abort() {
    expect_crash run_job "$memlocus" run --report -- ./job cuda-first plain late-abort
    expect_match "$output" ' 12.0 MiB in 3 x MPI_Send at '
}

odd_calls_are_counted() {
    reported -- env MALLOC_PERTURB_=165 GLIBC_TUNABLES=glibc.malloc.tcache_count=0 \
        ./job threads:multiple type-freed-in-call request-reused
    holds "sums('MPI_Sendrecv')[:2] == (1, 32)" "sums('MPI_Start')[:2] == (1, 0)"
    reported -- ./job error-jumps
    holds "sums('MPI_Scan')[0] == 5"
}

runs_stay_apart() {
    local run
    for run in plain temporaries plain; do
        passes "$memlocus" run --report=json --report-dir=runs -- ./job cuda-first $run
    done
    "$memlocus" report runs >runs.txt
    expect_equal "$(sed -nE 's/^== memlocus report: (.*) of.*/\1/p; s/^  command .* //p' runs.txt | xargs)" \
        "2 ranks plain 2 ranks temporaries 2 ranks plain"
}

# crash_is_reported HOW SIGNAL
crash_is_reported() {
    expect_crash run_job env -u UCX_HANDLE_ERRORS -u OMPI_MCA_opal_signal \
        ASAN_OPTIONS="${ASAN_OPTIONS:-}:handle_segv=0" "$memlocus" run --report -- ./job cuda-first plain "crash:$1"
    expect_equal "$(grep -ac "^ended: signal $2$" <<<"$output")" 1
    expect_match "$output" ' 12.0 MiB in 3 x MPI_Recv at '
}

# turns_are_found SCENARIO
turns_are_found() {
    MLC_SIM_MPS=0 reported -- ./job "$1"
    holds "'--mps' in finding('shared-gpu')['cure'] and finding('shared-gpu', job)['ranks'] == 2"
    on_gpu && return
    reported -- ./job "$1"
    holds "'shared-gpu' not in codes()"
}

have_durations() {
    reported --timeline -- ./job cuda-first temporaries
    python3 -S - reports/*rank0*timeline.json <<'PYTHON'
import json, sys
events = [event for event in json.load(open(sys.argv[1])) if event["ph"] == "X"]
sends, packs = ([e for e in events if e["name"] == name] for name in ("MPI_Send", "pack"))
assert len(sends) == len(packs) == 6, events
for send, pack in zip(sends, packs):
    assert send["ts"] <= pack["ts"] <= send["ts"] + send["dur"] and 0 < pack["dur"] < send["dur"]
PYTHON
}

are_ranges() {
    gcc -shared -fPIC -o profiler.so "$source_dir/test/report/profiler.c"
    passes "NVTX_INJECTION64_PATH=$PWD/profiler.so" "${ours[@]}" ./job cuda-first temporaries
    expect_equal "$(grep -ac '^memlocus: MPI_Send, pack$' <<<"$output")" 6
    expect_equal "$(grep -acE '^memlocus: MPI_Recv(, unpack)?$' <<<"$output")" 6
    passes NVTX_INJECTION64_PATH=/absent.so "${ours[@]}" ./job cuda-first temporaries
}

pass_a_tool() {
    mpi_compile -shared -fPIC -o tool.so "$source_dir/test/mpi/callers/tool.c"
    # shellcheck disable=SC2016 # for the rank's shell to expand
    reported -- bash -c 'LD_PRELOAD+=:$PWD/tool.so exec "$@"' - ./job watched:async
    holds "sums('MPI_Send')[0] == 1 and are_lines_right()"
}

fortran_has_lines() {
    build_job libjob.so -shared
    "${mpicc/mpicc/mpifort}" -g -w -fallow-argument-mismatch -DMPIF_H -o fortran \
        "$source_dir/test/mpi/callers/bindings.F90" "$PWD/libjob.so"
    reported -- ./fortran
    holds "len(job['calls']) == 9 and are_lines_right()"
}

# python_has_lines PYTHON LIBRARY
python_has_lines() {
    [[ ! -d ${1%/bin/*}/conda-meta ]] || export CONDA_PREFIX=${1%/bin/*} # for CuPy
    show_stack_to_mpi4py
    export PYTHONPATH=$source_dir/test/python PYTHONDONTWRITEBYTECODE=1
    reported -- "$1" "$source_dir/test/mpi/callers/arrays.py" "$2"
    holds "len(job['calls']) == 6 and are_lines_right()" \
        "all('to_gpu(' in text_at(row['site']) for row in job['transfers']['by_site'])"
}

test_stack() {
    check "$stack: calls have their counts, sizes, lines and ways" have_their_ways
    check "$stack: one command gives one report, with lines" gives_one_report
    case $stack in
        ucx)
            check "a timeline has the durations of calls and hops" have_durations
            check "a profiler gets ranges for calls and hops" are_ranges
            check "a call's site is behind a profiling tool" pass_a_tool
            ranks=4 check "four ranks give one report too" gives_one_report
            for scenario in small host-only; do
                check "ranks that take turns are told of --mps: $scenario" turns_are_found $scenario
            done
            if on_gpu; then
                check "a Python job has its lines" python_has_lines python3 cupy-async
            elif [[ ${MLC_MPI4PY:-} ]]; then
                check "a Python job has its lines" python_has_lines "$MLC_MPI4PY" cupy
                check "a call does not wait for the interpreter's lock" passes "$memlocus" run --check-sync \
                    -- "$MLC_MPI4PY" -B "$source_dir/test/mpi/callers/lock_holder.py"
            else
                skip "a Python job has its lines" "needs MLC_MPI4PY"
            fi
            ;;
        ob1)
            check "the measured time is the program's, and a finding's cost" time_is_the_programs
            check "a rank in MPI_Finalize reports if its peer aborts" outlives_a_late_abort
            check "calls are measured with routing off" are_counted_without_routing
            ;;
        debian-*) check "$stack: a Fortran job has its lines" fortran_has_lines ;;
    esac
    [[ $stack == ucx || $stack == mvapich ]] || return 0
    check "$stack: three runs in one directory stay three jobs" runs_stay_apart
    check "$stack: a report needs no variable, and sends no SIGCHLD" \
        is_printed 2 "$memlocus" run --report -- ./job cuda-first plain fussy
    check "$stack: a rank whose output is dropped leaves the printing to another" is_printed_by_the_audible_rank
    check "$stack: calls are counted after a jump, with a freed type and with a reused request" odd_calls_are_counted
    check "$stack: abort leaves a report" crash_is_reported abort 6
    check "$stack: so does a segmentation fault" crash_is_reported segv 11
}

on_each_stack test_stack
