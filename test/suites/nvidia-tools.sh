#!/usr/bin/env bash
# NVIDIA's tools find the same in a program whether memlocus is at work in it or not.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
# shellcheck source=test/integration/process/common.sh
. "$source_dir/test/integration/process/common.sh"

PATH+=:${CUDA_HOME:-/usr/local/cuda}/bin

# What the program computed and the tool concluded, without addresses and process numbers.
findings() {
    grep -aE '^(result|failed):|ERROR|WARN|Invalid|Program hit|Leaked|launch__|Profiling' "$1" |
        sed -E 's/0x[0-9a-f]+/ADDRESS/g; s/([Pp]rocess) [0-9]+/\1/g' | sort
}

# same_under RUN REGEX TOOL...
same_under() {
    local side
    for side in with without; do
        output=$(limited "${@:3}" "$programs/kernel" "$side" "$1" 2>&1) ||
            output+=$'\n'"result: status $?"
        echo "$output" >"$side"
    done
    cat with
    diff <(findings without) <(findings with)
    expect_match "$(<with)" "$2"
    grep -aq '^==ERROR==' without || expect_match "$(<with)" '^result: done$'
}

# under NAME RUN REGEX TOOL...
under() {
    if ! on_gpu; then
        skip "$1" "needs a GPU"
    elif [[ ! -x $programs/kernel ]] || ! command -v "$4" >/dev/null; then
        skip "$1" "needs a GPU with $4, and a build with the CUDA Toolkit"
    else
        check "$1" same_under "${@:2}"
    fi
}

under "compute-sanitizer finds no error of ours" sound 'ERROR SUMMARY: 0 errors' \
    compute-sanitizer --leak-check full
under "compute-sanitizer finds the program's own overrun" faulty 'Invalid __global__ write' \
    compute-sanitizer
# Clocks and caches are left as they are. Many hosts forbid the counters, to either run alike.
under "Nsight Compute profiles the same launches" sound 'launch__block_size|^==ERROR==' \
    ncu --clock-control none --cache-control none --metrics launch__block_size,launch__grid_size
