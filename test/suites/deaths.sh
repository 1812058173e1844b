#!/usr/bin/env bash
# Reports from processes that crash, are ended, or have nowhere to write.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
# shellcheck source=test/support/job.sh
. "$source_dir/test/support/job.sh"

export MEMLOCUS_ZERO_COPY=no # routing would cure the jobs that must crash

dying=$build_dir/test/report/dying
enter_new_directory() { cd "$(mktemp -d)" || exit; }

# job "SCENARIO..." [VARIABLE=VALUE...]
# With the handlers of UCX and Open MPI. The launcher's output goes to the file "output".
job() {
    local calls
    read -ra calls <<<"$1"
    enter_new_directory
    stack_run env -u UCX_HANDLE_ERRORS -u OMPI_MCA_opal_signal OMPI_MCA_osc=sm \
        ASAN_OPTIONS="${ASAN_OPTIONS:-}:handle_segv=0" "${@:2}" \
        "$memlocus" run --report --report-dir=. -- "${program:-$scratch/rank}" cuda-first \
        "${calls[@]}" >output 2>&1
}

# job_finds CALL DURING CURE [VARIABLE=VALUE...]
# The call crashes on GPU memory, and the other handlers still run.
job_finds() {
    expect_crash job "$1:device" "${@:4}"
    expect_match "$(cat memlocus.rank*.txt)" "^cpu-access.*during $2"
    expect_match "$(grep -h -m1 -A5 ^cpu-access memlocus.rank*.txt)" "cure: +(drop --no-zero-copy \(MEMLOCUS_ZERO_COPY=no\), or )?$3"
    [[ $stack == mvapich ]] ||
        expect_match "$(tr -d '\0' <output)" 'Caught signal 11|Process received signal|Sanitizer'
}

# job_works "SCENARIO..." [VARIABLE=VALUE...]
job_works() { job "$@" || { cat output && false; }; }

abort_leaves_a_report() {
    expect_crash job abort-job
    expect_match "$(cat memlocus.rank0.*.txt)" '^ended: mpi-abort$'
}

# Each of these crashes a job, and then follows every cure that its finding offers.

nonblocking_reduction() {
    job_finds iallreduce MPI_ 'use a blocking collective .*, or pass it host or managed memory$'
    job_works "allreduce:device iallreduce:host,managed"
}

local_reduction() {
    job_finds reduce-local MPI_Reduce_local 'pass it host or managed memory$'
    job_works reduce-local:host,managed
}

accumulation() {
    job_finds accumulate MPI_Accumulate 'keep the window and the origin buffer in host or managed'
    job_works accumulate:host,managed
}

cuda_support_off() {
    local off=OMPI_MCA_opal_cuda_support=0
    job_finds alltoall MPI_Alltoall 'set OMPI_MCA_opal_cuda_support=1, or pass it a host copy$' $off
    job_works alltoall:device OMPI_MCA_opal_cuda_support=1
    job_works alltoall:host $off
}

# gpu_support_off VARIABLE
gpu_support_off() {
    job_finds alltoall MPI_Alltoall "set .*$1=1" "$1=0"
    job_works alltoall:device "$1=1"
}

ucx_without_cuda_copy() {
    job_finds alltoall MPI_Alltoall 'allow cuda_copy and cuda_ipc in UCX_TLS, or unset' UCX_TLS=self,sm
    job_works alltoall:device UCX_TLS=self,sm,cuda_copy,cuda_ipc
    job_works alltoall:device env -u UCX_TLS UCX_NET_DEVICES=lo
}

# doctor_names_it CALL DURING CURE SETTING MEMORY...
# The job crashes with the setting, and works without it, or with it in any of the other memory.
doctor_names_it() {
    local memory others=''
    job_finds "$1" "$2" "$3" "$4"
    expect_match "$(env OMPI_MCA_pml="$stack" "$4" "$memlocus" doctor "$scratch/rank")" "${4%%=*}"
    job_works "$1:device"
    for memory in "${@:5}"; do others+=" $1:$memory"; done
    job_works "$others" "$4"
}

ucx_left_to_itself() {
    local program=$scratch/pitched
    mpi_compile -o "$program" "$source_dir/contrib/examples/mpi_pitched.c" \
        "$build_dir/test/sim/.libs/libcuda.so.1"
    job_finds none MPI_ "$undo, such as MEMLOCUS_UCX=no, or pass it a host copy$" MEMLOCUS_UCX=no
    job_works none
    program='' job_works alltoall:host MEMLOCUS_UCX=no
}

mpi_without_cuda() {
    job_finds alltoall MPI_Alltoall 'use an MPI built with CUDA .*, or pass it a host copy$'
    job_works alltoall:host # cuda_support_off runs the same job on an MPI with CUDA
}

build_rank() { build_job "$scratch/rank"; }

cured="is cpu-access, and its cures work"
undo='undo any setting that .memlocus doctor. names'
for name in "${stacks[@]}"; do
    (
        use_stack "$name" >missing || { skip "deaths under $name" "$(<missing)" && exit; }
        check "$name: the job builds" build_rank
        case $name in
            ucx)
                check "a UCX_TLS without cuda_copy $cured" ucx_without_cuda_copy
                check "a buffer that UCX's own hooks get wrong $cured" ucx_left_to_itself
                check "a UCX without its CUDA modules $cured" doctor_names_it alltoall \
                    MPI_Alltoall 'use a UCX that has and can load them' UCX_MODULES=none host
                ;;
            ob1)
                check "$name: MPI_Abort leaves a report" abort_leaves_a_report
                check "MPI_Iallreduce on GPU memory $cured" nonblocking_reduction
                check "MPI_Accumulate on GPU memory $cured" accumulation
                check "Open MPI with CUDA support off $cured" cuda_support_off
                check "MPI_Allreduce without coll cuda $cured" doctor_names_it allreduce \
                    MPI_Allreduce "$undo" OMPI_MCA_coll=^cuda,ucc host managed
                ;;
            ompi4) check "MPI_Reduce_local on GPU memory $cured" local_reduction ;;
            mvapich)
                check "$name: MPI_Abort leaves a report" abort_leaves_a_report
                for variable in MPIR_CVAR_ENABLE_GPU MVP_ENABLE_GPU; do
                    check "$variable=0 $cured" gpu_support_off $variable
                done
                ;;
        esac
    )
done
(
    use_system_mpi >missing || { skip "an MPI without CUDA" "$(<missing)" && exit; }
    check "the job builds with an MPI without CUDA" build_rank
    check "an MPI without CUDA $cured" mpi_without_cuda
)
on_gpu && exit

# ends STATUS WAY [EXPRESSION]
# The program ends so, and EXPRESSION is true of its report.
ends() {
    enter_new_directory
    MEMLOCUS_REPORT=json MEMLOCUS_REPORT_DIR=. expect_status "$1" timeout -k 1 20 "$dying" "$2" \
        >output 2>errors
    [[ ! ${3:-} ]] || jq -e "$3" memlocus.*[0-9].json >/dev/null || { cat ./* && false; }
}

touched='.ended == {how: "signal", signal: 11} and (.findings[0] | .code == "cpu-access" and
    (.evidence | test("byte 16 of the 5000")) and (.cure | test("cudaMemcpy")) and
    .touched_by.frames[0].symbol == "touch" and (.site.frames[0].object | test("dying")))'
check "the CPU's touch of GPU memory is reported, and then kills" ends 139 touch "$touched"
check "the CPU may touch a copy from cudaMemcpy, or managed memory" ends 0 cured '.findings == []'
check "a later handler that does not chain still runs" ends 11 touch-unchained "$touched"

chained_handler_runs_once() {
    ends "$@"
    expect_equal "$(grep -c handled output)" 1
}
check "a later handler that chains runs once" chained_handler_runs_once 139 touch-chained "$touched"
check "a program's own faults are left to it" \
    ends 0 own-faults '.findings == [] and .ended.how == "exit"'

check "a program sees the actions that it would see without memlocus" ends 0 own-actions '.ended.how == "exit"'
check "a handler that chains to none recovers, and a later abort is reported" \
    ends 134 recovers-then-aborts '.ended.signal == 6'
check "a handler that raises the signal again leaves a report" ends 139 null-one-shot '.ended.signal == 11'
check "a handler on a small stack of its own runs" ends 0 term-small-stack '.ended.how == "exit"'

check "any other fault leaves a report, and kills" ends 139 null '.ended.signal == 11 and .findings == []'
check "so does abort" ends 134 abort '.ended == {how: "signal", signal: 6}'
check "so does a bus error" ends 135 bus '.ended.signal == 7'

terminated='.ended == {how: "signal", signal: 15} and .memory.by_kind.device.live_bytes == 5000'
check "SIGTERM leaves a report, and kills" ends 143 term "$terminated"
check "so it does where only a wait unblocks it" ends 143 suspended "$terminated"

ends_beside_a_full_pipe() {
    enter_new_directory
    mkfifo unread
    # shellcheck disable=SC2016 # for the inner shell
    MEMLOCUS_REPORT=text expect_status 143 timeout -s KILL 60 bash -c 'exec "$0" full-pipe 2<>unread' "$dying"
}
check "and where nobody reads standard error" ends_beside_a_full_pipe
check "a program that handles SIGTERM goes on" \
    chained_handler_runs_once 0 term-chained '.ended == {how: "exit"}'
check "so does one that ignores it" ends 0 term-ignored '.ended == {how: "exit"}'

repeatedly() { for _ in 1 2 3 4 5 6; do "$@"; done; }
with_timeline() {
    MEMLOCUS_TIMELINE=yes "$@"
    jq -e 'length > 2' memlocus.*.timeline.json >/dev/null
}
check "SIGTERM inside memlocus leaves a report" repeatedly ends 143 busy-term "$terminated"
check "exit in a signal handler exits" repeatedly with_timeline ends 14 busy-exit .ended
check "a cancelled thread does not hold up the exit" repeatedly with_timeline ends 0 cancel .ended

# exits_at_each_instruction [VARIABLE=VALUE...]
exits_at_each_instruction() {
    env "$@" "$build_dir/test/report/interrupted" >exits 2>reports || { cat exits && false; }
    expect_match "$(<exits)" '^[0-9]{4,} exits$'
}
name="exit in a signal handler ends, at each instruction of an allocation and a free"
if [[ $(uname -m) == x86_64 ]]; then
    check "$name" exits_at_each_instruction
    check "$name, and leaves a report" exits_at_each_instruction MEMLOCUS_REPORT=text
else
    skip "$name" "needs the trap flag of x86-64"
fi

# warns_once WAY CAUSE
warns_once() {
    with_timeline ends 0 "$1"
    expect_equal "$(<output)" "went on"
    expect_equal "$(grep -c "warning: events are missing from .*: $2" errors)" 1
}
check "a timeline keeps within ulimit -f, and warns once" warns_once small-files 'it has reached'
check "a timeline with no free descriptor warns once" warns_once no-descriptor 'Too many open'

spares_the_data_file() {
    enter_new_directory
    MEMLOCUS_REPORT=text "$dying" data-file
    "$dying" data-file 2>&-
    expect_equal "$(wc -c <data)" 0
}
check "neither report nor log goes to a file that took standard error's number" spares_the_data_file

survives_a_dead_pipe() {
    enter_new_directory
    mkfifo gone
    # shellcheck disable=SC2094 # the program waits until the reader has closed its end
    MEMLOCUS_REPORT=text "$dying" dead-pipe 2>&1 >output <gone | { exec <&- && : >gone; }
    expect_equal "${PIPESTATUS[0]} $(<output)" "0 went on"
}
check "a dead pipe raises no SIGPIPE" survives_a_dead_pipe

check "names that differ in an invalid byte have distinct keys" \
    ends 0 names '.memory.by_region | length == 3'

knows_each_launcher() {
    local variable
    for variable in FLUX_TASK_RANK PALS_RANKID MV2_COMM_WORLD_RANK PMI_RANK PMI_ID RANK; do
        (
            export "$variable=5" SLURM_PROCID=1
            [[ $variable != RANK ]] || export LOCAL_RANK=0
            ends 0 plain ".rank == 5 and .host == \"$HOSTNAME\" and (.command | test(\"dying plain$\"))"
        )
    done
}
check "the rank, host and command are known under each launcher" knows_each_launcher

wrapper_keeps_quiet() {
    "$memlocus" run --report -- bash -c '"$@"; true' - "$dying" plain 2>report
    expect_match "$(grep '^command: ' report | tr '\n' '|')" '^command: [^ ]*dying plain\|$'
}
check "a shell wrapper adds no report of its own" wrapper_keeps_quiet
