# shellcheck shell=bash
# What every suite starts with:
#
#     # shellcheck source=test/support/suite.sh
#     . "$(dirname "$0")/../support/suite.sh"
#
# The suite then runs in an empty directory, which is also HOME, with none of the user's settings
# and with the driver that test/run chose. It may use:
#
#     $source_dir, $build_dir   absolute paths
#     $scratch                  that empty directory; test/run removes it
#     $memlocus                 the command itself, not libtool's wrapper
#     the functions below
set -uo pipefail

source_dir=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
build_dir=${MLC_BUILD:?start suites with test/run}
scratch=${MLC_SCRATCH:?start suites with test/run}
memlocus=$build_dir/src/tools/.libs/memlocus
[[ -e $memlocus ]] || memlocus=$build_dir/src/tools/memlocus
export MLC_SOURCE=$source_dir

unset "${!UCX_@}" "${!MEMLOCUS_@}" "${!GTEST_@}" LD_PRELOAD
export HOME=$scratch LC_ALL=C
cd "$scratch" || exit
ulimit -c 0

# The paths built into the programs are stale in a copied build directory. host-libs holds the
# libraries that contrib/pack-gpu-tests copied.
library_path=$build_dir/src/api/.libs:$build_dir/src/adapter/.libs
library_path+=${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}:$build_dir/host-libs

# Whether test/run was given --gpu.
on_gpu() { [[ ${MLC_GPU:-} == yes ]]; }

# configured NAME: a variable of the build, or nothing if only its binaries are here.
configured() { [[ ! -f $build_dir/Makefile ]] || sed -n "s/^$1 = *//p" "$build_dir/Makefile"; }

# Choose the libcuda.so.1 of everything that is started afterwards.
use_simulated_driver() { export LD_LIBRARY_PATH=$build_dir/test/sim/.libs:$library_path; }
use_system_driver() { export LD_LIBRARY_PATH=$library_path; }

# Ends the suite here under --gpu: what follows would show nothing new there.
not_on_gpu() {
    on_gpu || return 0
    echo "1..0"
    exit 0
}

# check NAME COMMAND...
# One test, which passes if COMMAND succeeds. It runs in a subshell, so it may cd, export or exit,
# and under `set -e`, so each line of a function is an assertion (but `! command` never is).
check() {
    local name=$1 status
    shift
    echo "1..1"
    (
        set -eE
        trap 'echo "${BASH_SOURCE[0]##*/}:$LINENO: status $? from: $BASH_COMMAND" >&2' ERR
        "$@"
    ) >"$scratch/.output" 2>&1
    status=$?
    awk '{ print "# " $0 }' "$scratch/.output"
    if ((status == 0)); then echo "ok - $name"; else echo "not ok - $name"; fi
}

# apart COMMAND...
# Runs checks in a scratch directory of their own, and prints their results in one piece.
apart() {
    local directory
    directory=$(mktemp -d -p "$scratch")
    scratch=$directory "$@" >"$directory/results" 2>&1
    flock "$scratch" cat "$directory/results"
}

# in_background COMMAND...; ...; wait
# Runs several checks at once where there are cores to spare. Each one's results are printed as soon
# as it ends, so that a suite that runs out of time still shows how far it came.
in_background() {
    while (($(jobs -rp | wc -l) >= ($(nproc) + 3) / 4)); do wait -n; done
    apart "$@" &
}

# skip NAME REASON
skip() { printf '1..1\nok - %s # SKIP %s\n' "$1" "$2"; }

# gtest LABEL [VARIABLE=VALUE...] PROGRAM [ARGUMENT...]
# Runs a program that prints TAP, with LABEL before each test's name. A relative PROGRAM is taken
# from the build directory.
gtest() {
    local label=$1 variables=() program status
    shift
    while [[ $1 == *=* ]]; do variables+=("$1") && shift; done
    program=$1
    [[ $program == /* ]] || program=$build_dir/$program
    env "${variables[@]}" "$program" "${@:2}" 2>&1 | tee "$scratch/.output" |
        sed -uE "s"$'\1'"^((not )?ok [0-9]+ - )"$'\1'"\1${label//&/\\&}: "$'\1'
    status=${PIPESTATUS[0]}
    if ((status > 1)) || { ((status == 1)) && ! grep -aq '^not ok' "$scratch/.output"; }; then
        printf '\n1..1\nnot ok - %s: %s exited with status %d\n' "$label" "$1" "$status"
    elif ! grep -aq '^1\.\.[1-9]' "$scratch/.output"; then
        printf '\n1..1\nnot ok - %s: %s ran no tests\n' "$label" "$1"
    fi
}

# Assertions for use inside check, which say what they found.

# expect_equal ACTUAL EXPECTED
expect_equal() {
    [[ $1 == "$2" ]] && return
    printf 'expected: %s\n  actual: %s\n' "$2" "$1"
    return 1
}

# expect_match TEXT EXTENDED_REGEX
expect_match() {
    grep -aqE -- "$2" <<<"$1" && return
    printf 'no line matches %s in:\n%s\n' "$2" "$1"
    return 1
}

# expect_no_match TEXT EXTENDED_REGEX
# An empty text fails too: that is what a command that failed leaves.
expect_no_match() {
    [[ $1 ]] || { echo "there is no text to search for $2" && return 1; }
    grep -aE -- "$2" <<<"$1" || return 0
    echo "these lines match $2"
    return 1
}

# expect_quiet COMMAND...: it succeeds, and writes nothing to standard error.
expect_quiet() {
    local said status=0
    said=$("$@" 2>&1 >/dev/null) || status=$?
    expect_equal "status $status: $said" "status 0: "
}

# expect_status STATUS COMMAND...
expect_status() {
    local status=0
    "${@:2}" || status=$?
    expect_equal "status $status" "status $1" >&2
}

if on_gpu; then use_system_driver; else use_simulated_driver; fi
