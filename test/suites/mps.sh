#!/usr/bin/env bash
# `memlocus run --mps`, with stand-ins for the daemon and for the driver's part in it, or with the
# real ones under --gpu.
# shellcheck disable=SC2016,SC2030,SC2031
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
# shellcheck source=test/support/mpi.sh
. "$source_dir/test/support/mpi.sh"

unset "${!SLURM_@}"
export CUDA_MPS_PIPE_DIRECTORY=$scratch/none # whatever this machine runs
sources=$source_dir/test/tools/mps tools=$scratch/tools
ours=("$memlocus" run --mps --)
mkdir "$tools"

# `rank COUNT [COMMAND...]` adds the client's line to "seen", and waits until that has COUNT lines.
cat >"$tools/rank" <<'END'
#!/bin/bash
echo $$ >>pids
client >>seen
for _ in {1..1500}; do (($(wc -l <seen) >= $1)) && exec "${@:2}" && exit; sleep 0.02; done
exit 1
END
chmod +x "$tools/rank"
PATH=$tools:$PATH

build() {
    gcc -shared -fPIC -Wl,-soname,libcuda.so.1 -o "$tools/libcuda.so.1" "$sources/driver.c"
    gcc -o "$tools/client" "$sources/client.c" "$tools/libcuda.so.1"
    on_gpu || gcc -o "$tools/nvidia-cuda-mps-control" "$sources/control.c"
}
check "the test programs build" build

# Only the ranks get the stand-in: a launcher may need the whole driver.
if on_gpu; then
    driver=CUDA_VISIBLE_DEVICES=0
else
    driver=LD_LIBRARY_PATH=$tools:$LD_LIBRARY_PATH
    unset CUDA_VISIBLE_DEVICES
    export UCX_MEM_LOG_LEVEL=error # memlocus would warn of all that the stand-in lacks
fi

eventually() {
    for _ in {1..1000}; do if "$@" 2>/dev/null; then return; else sleep 0.02; fi; done
    echo "never true: $*"
    return 1
}

has_lines() { [[ -e $1 ]] && (($(wc -l <"$1") >= $2)); }

# The keepers, daemons and servers of this check that are alive.
services() {
    local pid
    for pid in $(pgrep '^(memlocus-mps|nvidia-cuda-mps)'); do
        if grep -qzxF "MLC_MPS_CHECK=$MLC_MPS_CHECK" "/proc/$pid/environ" 2>/dev/null; then echo "$pid"; fi
    done
}

has_no_services() { [[ ! $(services) ]]; }

directories() { awk '$1 == "client" { print $3 }' "$@" | sort -u; }

expect_nothing_left() {
    local directory
    eventually has_no_services
    for directory in $(cat starts 2>/dev/null || true) $(directories seen); do [[ ! -e $directory ]]; done
}

# in_own_directory COMMAND...
# Each check also shows that nothing is left after it.
in_own_directory() {
    cd "$(mktemp -d)"
    export MLC_MPS_CHECK=$PWD
    touch seen said
    "$@"
    expect_nothing_left
}

test_that() { check "$1" in_own_directory "${@:2}"; }

# job [VARIABLE=VALUE...] COMMAND...
# The ranks' standard error goes to "said", since Hydra may lose it.
job() { stack_run "$driver" bash -c 'exec env "$@" 2>>said' - "$@"; }

# expect_seen "KIND..." DAEMONS
expect_seen() {
    expect_equal "$(cut -d' ' -f1 seen | sort | xargs)" "$1"
    expect_equal "$(directories seen | wc -l) daemons" "$2 daemons"
    expect_equal "$(<said)" ""
}

shares_one_daemon() {
    ranks=4 job "TMPDIR=$PWD/$(printf '%0120d' 0)" "${ours[@]}" rank 4 \
        sh -c 'stat -c "%a %u" "$CUDA_MPS_PIPE_DIRECTORY" >>modes'
    expect_seen "client client client client" 1
    expect_equal "$(sort -u modes)" "700 $(id -u)"
}

ends_after_sigkill() {
    local pid
    job "$@" "${ours[@]}" rank 3 >launcher 2>&1 &
    eventually has_lines seen 2
    expect_equal "$(services | wc -l) services" "3 services"
    for pid in $(<pids); do
        # With its process group, if it leads one. The launcher may have ended the second by now.
        kill -KILL -- "-$pid" 2>/dev/null || kill -KILL "$pid" 2>/dev/null || true
    done
    wait $! || true
    expect_equal "$(grep -c ^client seen)" 2
}

# The first job is still running when the second has gone, with its daemon.
keeps_jobs_apart() {
    job "${ours[@]}" rank 5 sh -c 'client >>later' &
    eventually has_lines seen 2
    local first
    first=$(directories seen)
    job "${ours[@]}" rank 4
    expect_seen "client client client client" 2
    eventually test ! -e "$(directories seen | grep -vxF "$first")"
    echo go >>seen
    wait $!
    expect_equal "$(cut -d' ' -f1,3 later | xargs)" "client $first client $first"
}

# says_once EXTENDED_REGEX [VARIABLE=VALUE...] [COMMAND...]
says_once() {
    ranks=${ranks:-3} job "${@:2}" "${ours[@]}" rank 1
    expect_match "$(<said)" "^memlocus: MPS cannot start, so the job runs without it: .*$1"
    expect_equal "$(wc -l <said) line" "1 line"
    expect_equal "$(cut -d' ' -f1,3 seen | sort -u)" "plain $CUDA_MPS_PIPE_DIRECTORY"
}

# The second rank starts when the first has ended.
one_by_one=(bash -c 'if ! mkdir first 2>/dev/null; then
        until [[ -s seen ]] && ! ps -o stat= -p "$(<pids)" | grep -qv Z; do sleep 0.02; done
    fi; exec "$@"' -)

serves_a_late_rank() {
    job "${one_by_one[@]}" "${ours[@]}" rank 1
    expect_equal "$(cut -d' ' -f1 seen | xargs)" "client client"
}

outlives_all_but_the_last_rank() {
    job "${ours[@]}" rank 2 bash -c 'mkdir first 2>/dev/null && exit
        while ps -o stat= -p "$(grep -vx $$ pids)" | grep -qv Z; do sleep 0.02; done
        client >>seen'
    expect_seen "client client client" 1
}

# needs_none RANKS [VARIABLE=VALUE...]
needs_none() {
    ranks=$1 job "${@:2}" "${ours[@]}" rank "$1"
    expect_equal "$(cut -d' ' -f1 seen | sort -u)" plain
    [[ ! -e starts && ! -s said ]]
}

# Each rank gets the word of $lists that its number selects.
binding=(bash -c 'lists=($lists)
    CUDA_VISIBLE_DEVICES=${lists[${PMIX_RANK:-$PMI_RANK}]} exec "$@"' -)

# binds "LIST..." GPUS "KIND GPUS,..." DAEMONS
binds() {
    local count
    count=$(wc -w <<<"$1")
    ranks=$count job "lists=$1" "MLC_MPS_GPUS=$2" "${binding[@]}" "${ours[@]}" rank "$count"
    expect_equal "$(cut -d' ' -f1,2 seen | sort | paste -sd,)" "$3"
    expect_equal "$(directories seen | wc -l) daemons" "$4 daemons"
}

serves_one_parent() {
    env "$driver" "${ours[@]}" rank 2 2>>said &
    env "$driver" "${ours[@]}" rank 2 2>>said
    wait $!
    expect_seen "client client" 1
}

# The outer command's daemon stands for the site's.
uses_a_running_daemon() {
    env "$driver" "${ours[@]}" rank 4 &
    eventually has_lines seen 1
    job "CUDA_MPS_PIPE_DIRECTORY=$(directories seen)" "${ours[@]}" rank 3
    expect_seen "client client client" 1
    echo go >>seen
    wait $!
}

ignores_stale_files() {
    python3 -c 'import socket; socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET).bind("control")'
    job "CUDA_MPS_PIPE_DIRECTORY=$PWD" "${ours[@]}" rank 2
    expect_seen "client client" 1
}

leaves_the_process_alone() {
    local show='import os, signal
try: print(os.waitpid(-1, os.WNOHANG))
except ChildProcessError: print("no child")
print(sorted(os.listdir("/proc/self/fd")), signal.sigpending(), os.getsid(0), os.getpgid(0))
print([line for line in open("/proc/self/status") if line.startswith(("SigBlk", "SigIgn"))])'
    local signals
    for signals in --{block,ignore}-signal=CHLD,TERM; do
        expect_equal "$(env "$signals" "$driver" "${ours[@]}" python3 -c "$show" <&-)" \
            "$(env "$signals" python3 -c "$show" <&-)"
        env "$signals" "$driver" "${ours[@]}" client <&- >>seen
    done
    local adopt='import ctypes, os, sys
ctypes.CDLL(None).prctl(36, 1)  # PR_SET_CHILD_SUBREAPER
os.execvp(sys.argv[1], sys.argv[1:])'
    expect_match "$(python3 -c "$adopt" env "$driver" "${ours[@]}" python3 -c "$show")" '^no child$'
    expect_equal "$(cut -d' ' -f1 seen | xargs)" "client client"
}

holds_nothing_of_the_launcher() {
    local pid held
    job "${ours[@]}" rank 3 &
    eventually has_lines seen 2
    held=$(for pid in $(services); do readlink "/proc/$pid/fd/"*; done)
    for pid in $(<pids); do readlink "/proc/$pid/fd/"* || true; done | grep -E '^(pipe|socket|/dev/pts)' >given
    echo go >>seen
    wait $!
    expect_equal "$(grep -xFf given <<<"$held")" ""
    [[ $held ]]
}

# under_slurm TASKS "KIND..." [VARIABLE=VALUE...]
# Two tasks with different parents.
under_slurm() {
    local task=(env "$driver" SLURM_JOB_ID=$BASHPID SLURM_STEP_ID=0 "SLURM_GTIDS=$1"
        "${@:3}" timeout 60 "${ours[@]}" rank 2)
    "${task[@]}" &
    "${task[@]}"
    wait $!
    expect_equal "$(cut -d' ' -f1 seen | xargs)" "$2"
    expect_equal "$(cut -d' ' -f3 seen | sort -u | wc -l)" 1
}

leaves_out_the_49th() {
    exec 9>lock && flock 9
    for _ in {1..49}; do env "$driver" "${ours[@]}" sh -c 'client >>seen; flock -s lock true' 9>&- & done
    eventually has_lines seen 49
    exec 9>&-
    wait
    expect_equal "$(cut -d' ' -f1 seen | sort | uniq -c | xargs)" "48 client 1 plain"
}

runs_on_the_simulation() {
    job "LD_LIBRARY_PATH=$LD_LIBRARY_PATH" MLC_SIM_DEVICES=1 MLC_SIM_MPS=1 "${ours[@]}" rank 2
    expect_seen "client client" 1
}

# These mostly wait, so they run beside the rest.
slow_checks() {
    apart test_that "a daemon that hangs is given up" says_once hangs MLC_MPS_FAULT=hangs &
    apart test_that "a daemon and a server that ignore SIGTERM are ended too" \
        ends_after_sigkill MLC_MPS_FAULT=stays &
    ranks=4 apart test_that "the message comes once from ranks on different GPUs" \
        says_once "no luck" MLC_MPS_FAULT=exits MLC_MPS_GPUS=2 "lists=0 1 0 1" "${binding[@]}" &
    apart test_that "ranks that are each bound to a GPU of their own get no daemon" \
        binds "1 0" 2 "plain 0,plain 1" 0 &
}

# The launchers are Hydra, ORTE and PRRTE.
for name in mvapich ompi4 ob1; do
    if ! use_stack $name >missing; then
        skip "$name: --mps" "$(<missing)"
        continue
    fi
    test_that "$name: the ranks share one private daemon, whatever TMPDIR is" shares_one_daemon
    test_that "$name: the daemon ends when all ranks are killed" ends_after_sigkill
    test_that "$name: each job has a daemon of its own" keeps_jobs_apart
    test_that "$name: no pipe or socket of the launcher is held" holds_nothing_of_the_launcher
done

test_that "the processes of one parent are a job" serves_one_parent
test_that "the program gets no child, descriptor or signal of ours" leaves_the_process_alone
test_that "Slurm: the tasks of a step share a daemon" under_slurm 2,3 "client client"
test_that "Slurm: a node with one task gets none" under_slurm 1 "plain plain"
[[ $stack ]] || exit 0

on_gpu || slow_checks
test_that "the daemon stays for the last rank" outlives_all_but_the_last_rank
test_that "a rank that starts after the others have ended gets a daemon" serves_a_late_rank
test_that "a running daemon is used" uses_a_running_daemon
test_that "the files of a dead daemon are not taken for one" ignores_stale_files
test_that "one rank gets no daemon" needs_none 1
on_gpu && exit

test_that "the simulated driver's ranks get a daemon" runs_on_the_simulation
test_that "ranks with as many GPUs get no daemon" needs_none 2 MLC_MPS_GPUS=2
test_that "each rank keeps its GPU" binds "1 2 2 1" 3 "client 1,client 1,client 2,client 2" 2
test_that "each rank keeps the order of its GPUs" binds "2,0 0,1 2,0 0,1" 3 \
    "client 01,client 01,client 20,client 20" 2
test_that "ranks that are bound to one of many GPUs share it" binds "3 3" 4 "client 3,client 3" 1
test_that "a rank for which the server has no room runs without it" leaves_out_the_49th
test_that "a server that fails leaves the job a working CUDA" says_once 805 MLC_MPS_FAULT=refuses
ranks=2 test_that "a late rank does not repeat the message" \
    says_once "ended: no luck today" MLC_MPS_FAULT=exits "${one_by_one[@]}"
if ! PATH=/usr/local/nvidia/bin:/usr/bin command -v nvidia-cuda-mps-control >/dev/null; then
    mkdir "$scratch/others" && ln -s "$tools"/{rank,client} "$scratch/others"
    test_that "a missing program is named" \
        says_once "nvidia-cuda-mps-control is not" "PATH=$scratch/others:/usr/bin:/bin"
fi
wait
