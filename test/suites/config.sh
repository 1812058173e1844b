#!/usr/bin/env bash
# Settings: their syntax, and where they are looked for.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
not_on_gpu

gtest config test/config/config_test

# in_force VARIABLE prints "VALUE from SOURCE".
in_force() { "$memlocus" info --json | jq -r ".config.$1 | .value + \" from \" + .source"; }

later_sources_win() {
    mkdir -p ucx/{lib,etc/ucx} home chosen current
    echo "not a library: it must be found, never loaded" >ucx/lib/libucs.so.0
    export LD_LIBRARY_PATH=$scratch/ucx/lib:$LD_LIBRARY_PATH
    export HOME=$scratch/home UCX_CONFIG_DIR=$scratch/chosen
    cd current
    local step directory
    for step in ucx/etc/ucx=1 home=2 chosen=3 current=4; do
        directory=$scratch/${step%=*}
        printf '\nUCX_MEM_ALLOC_ALIGN=%s\n' "${step#*=}" >"$directory/ucx.conf"
        expect_equal "$(in_force UCX_MEM_ALLOC_ALIGN)" "${step#*=} from $directory/ucx.conf:2"
    done
    expect_equal "$(UCX_MEM_ALLOC_ALIGN=5 in_force UCX_MEM_ALLOC_ALIGN)" "5 from environment"

    echo MEMLOCUS_UCX=off >>"$HOME/ucx.conf"
    expect_equal "$(in_force MEMLOCUS_UCX)" "no from $HOME/ucx.conf:3"
}
check "each source overrides the earlier ones, setting by setting" later_sources_win

prefers_loaded_library() {
    mkdir -p loaded/{lib,etc/ucx} other/lib
    gcc -shared -x c -o loaded/lib/libucs.so.0 /dev/null
    cp loaded/lib/libucs.so.0 other/lib
    echo MEMLOCUS_UCX=no >loaded/etc/ucx/ucx.conf
    export LD_LIBRARY_PATH=$scratch/other/lib:$LD_LIBRARY_PATH
    export LD_PRELOAD=$scratch/loaded/lib/libucs.so.0
    expect_equal "$(in_force MEMLOCUS_UCX)" "no from $scratch/loaded/etc/ucx/ucx.conf:1"
}
check "a UCX that is loaded beats one on the search path" prefers_loaded_library

warns_once() {
    mkdir twice && cd twice
    export HOME=$PWD UCX_CONFIG_DIR=.
    printf 'UCX_MEMTYPE_CACHE=nope\nMEMLOCUS_TYPO=1\n' >ucx.conf
    expect_equal "$(in_force UCX_MEMTYPE_CACHE 2>err)" "no from $PWD/ucx.conf:1"
    expect_equal "$(grep -c UCX_MEMTYPE_CACHE err) $(grep -c MEMLOCUS_TYPO err)" "1 1"
    expect_equal "$(wc -l <err)" 2
    UCX_MEM_LOG_LEVEL=error expect_quiet "$memlocus" info
}
check "a file that is in three places warns once, if the log level lets it" warns_once

agrees_with_ucx() {
    mkdir machine && cd machine
    export LD_LIBRARY_PATH=$LD_LIBRARY_PATH:$MLC_CUDA_MPI/lib
    "$MLC_CUDA_MPI/bin/ucx_info" -s | sed -nE 's/^# (CPU vendor|CPU model|Product name): /\1=/p' >filters
    expect_equal "$(wc -l <filters)" 3
    local filter
    while read -r filter; do
        printf '[this]\n%s\nMEMLOCUS_UCX=no\n[other]\n%sx\nMEMLOCUS_UCX=yes\n' "$filter" "$filter" >ucx.conf
        expect_match "$(in_force MEMLOCUS_UCX 2>&1)" '^no from |"CPU [a-z]+" fits this machine'
    done <filters
}
[[ -z ${MLC_CUDA_MPI:-} ]] ||
    check "this machine has the names that UCX gives it, or memlocus says it cannot tell" agrees_with_ucx
