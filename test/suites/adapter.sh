#!/usr/bin/env bash
# The UCX adapter on every available version of UCX: their layouts differ under one soname.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
# shellcheck source=test/support/modes.sh
. "$source_dir/test/support/modes.sh"
# shellcheck source=test/support/job.sh
. "$source_dir/test/support/job.sh"

sources=$source_dir/test/adapter/ucx

# on_ucx LABEL DIRECTORY FILTER [VARIABLE=VALUE...]
# Runs ucx_test on the UCX in DIRECTORY, or on the system's if that is empty.
on_ucx() {
    gtest "$1" "LD_LIBRARY_PATH=$LD_LIBRARY_PATH${2:+:$2}" "${@:4}" \
        test/adapter/ucx_test "--gtest_filter=$3"
}

# All fixtures but those that need a special process, which is set up for them below.
ordinary='-BesideOtherGpus.*:LeftAlone.*:TwoCopies.*:WithCudaModule.*'

# test_version LABEL DIRECTORY
test_version() {
    on_ucx "$@" "$ordinary"
    on_ucx "$1, reloc" "$2" "$ordinary" UCX_MEM_CUDA_HOOK_MODE=reloc
    [[ ${modes[0]} == *" bistro" ]] || return 0
    on_gpu && return
    on_ucx "$1, none" "$2" "$ordinary" UCX_MEM_CUDA_HOOK_MODE=none
    on_ucx "$@" 'BesideOtherGpus.*' "LD_PRELOAD=$PWD/libuct_rocm.so.0" \
        UCX_MEM_BISTRO_GRACE_DURATION=0
}

build_stand_ins() {
    gcc -shared -o libuct_rocm.so.0 -Wl,-soname,libuct_rocm.so.0 -x c /dev/null
    mkdir strange
    sed 's/cuda-managed/cuda-unheard/g' "$(gcc -print-file-name=libucs.so.0)" >strange/libucs.so.0
}

# is_served_as MINOR DIRECTORY
# The libucs in DIRECTORY, under a libucp that gives another version.
is_served_as() {
    local ucs=$2/libucs.so.0
    [[ $2 ]] || ucs=$(gcc -print-file-name=libucs.so.0)
    mkdir "1.$1"
    gcc -shared -fPIC -o "1.$1/libucp.so.0" "-DMINOR=$1" "$sources/future_ucp.c" \
        -Wl,--no-as-needed "$ucs"
    output=$(on_ucx "UCX 1.$1" "$PWD/1.$1${2:+:$2}" 'Answered.*:Fed.*' UCX_MEM_LOG_LEVEL=info)
    expect_match "$output" "^ok .*AnAnswerIsNoLongerThanThisVersionsOwn"
    [[ $output != *"not ok"* ]]
    expect_logged "feeding UCX 1\.$1$"
}

unknown_layout_is_left_alone() {
    output=$(on_ucx "a strange UCX" "$PWD/strange" 'LeftAlone.*')
    expect_match "$output" "^ok 1 "
    expect_logged "UCX [0-9.]+ is left alone"
}

# two_copies_are_served FIRST SECOND
# The system's UCX gets other sonames, as in a Python wheel; the two are loaded in the given order.
two_copies_are_served() {
    mkdir "$1-first" && cd "$1-first"
    local name
    for name in libucs libucm; do
        sed -E 's/(libuc[sm]\.so)\.0/\1.9/g' "$(gcc -print-file-name=$name.so.0)" >$name.so.9
    done
    local -A ucs=([renamed]=$PWD/libucs.so.9 [new]=$MLC_CUDA_MPI/lib/libucs.so.0)
    gcc -shared -fPIC -o libfirst.so "$sources/client.c" "${ucs[$1]}"
    gcc -shared -fPIC -o libsecond.so "$sources/client.c" "${ucs[$2]}"
    output=$(on_ucx "two copies" "$PWD:$MLC_CUDA_MPI/lib" 'TwoCopies.*')
    expect_match "$output" "^ok 1 "
}

build_yield_counters() {
    gcc -o loads-ucx -rdynamic -pthread "$sources/count_yields.c" -ldl
    gcc -o links-ucx -rdynamic -pthread "$sources/count_yields.c" -ldl \
        -Wl,--no-as-needed,--allow-shlib-undefined "$MLC_CUDA_MPI/lib/libucs.so.0"
}

# start_up EXPECTED [VARIABLE=VALUE...] COMMAND...
start_up() {
    expect_equal "$(env "LD_LIBRARY_PATH=$LD_LIBRARY_PATH:$MLC_CUDA_MPI/lib" "${@:2}")" "$1"
}

waits_only_for_other_threads() {
    build_yield_counters
    start_up "waited; later 50 ms" ./links-ucx
    start_up "did not wait; later 50 ms" "$memlocus" run -- ./links-ucx
    start_up "did not wait; later 50 ms" "$memlocus" run -- ./loads-ucx
    start_up "waited; later 50 ms" "$memlocus" run -- ./loads-ucx beside-a-thread
    start_up "waited; later 5 ms" UCX_MEM_BISTRO_GRACE_DURATION=5ms "$memlocus" run -- ./links-ucx
    start_up "waited; later 50 ms" MEMLOCUS_UCX=no "$memlocus" run -- ./links-ucx
}

# start_ucp [VARIABLE=VALUE...]
# Leaves what was printed in $output.
start_ucp() {
    output=$(env UCX_TLS=self "$@" "$memlocus" run -- "$MLC_CUDA_MPI/bin/ucx_info" -p -u t 2>&1) || :
}

refusal_is_explained() {
    local explanation="UCX_RCACHE_ENABLE=y will fail ucp_init.*UCX_MEM_CUDA_HOOK_MODE=bistro.*=try"
    start_ucp UCX_MEM_CUDA_HOOK_MODE=reloc UCX_RCACHE_ENABLE=y
    expect_logged "$explanation"
    echo UCX_RCACHE_ENABLE=yes >ucx.conf
    start_ucp UCX_MEM_CUDA_HOOK_MODE=none
    rm ucx.conf
    expect_logged "$explanation"

    start_ucp UCX_MEM_CUDA_HOOK_MODE=none UCX_RCACHE_ENABLE=try
    expect_match "$output" "UCP context"
    [[ $output != *"memlocus["* ]]
    gcc -shared -o libuct_cuda_gdrcopy.so.0 -x c /dev/null
    start_ucp UCX_MEM_CUDA_HOOK_MODE=reloc "LD_PRELOAD=$PWD/libuct_cuda_gdrcopy.so.0"
    expect_logged "UCX loses gdr_copy.*UCX_MEM_CUDA_HOOK_MODE=bistro"
}

# managed_pool_delivers [VARIABLE=VALUE...] COMMAND...
managed_pool_delivers() {
    passes "$@" ways:pool-managed
    expect_delivered pool-managed
}

test_cuda_ucx() {
    local libraries=$MLC_CUDA_MPI/lib plugin=UCX_PLUGIN_PATH=$build_dir/src/adapter/ucx/.libs setting
    test_version "the CUDA-aware MPI's UCX" "$libraries"
    use_stack ucx
    for setting in UCX_MEMTYPE_CACHE=try UCX_MEMTYPE_CACHE=no UCX_MEM_CUDA_HOOK_MODE=none; do
        on_ucx "$setting" "$libraries:$libraries/ucx" 'WithCudaModule.*' "$setting"
    done
    check "the test program builds with CUDA" build_job cuda-job
    in_background check "a managed pool's memory is delivered with the plugin" \
        managed_pool_delivers "$plugin" ./cuda-job
    in_background check "a managed pool's memory that is older than the plugin is delivered" \
        managed_pool_delivers "$plugin" ./cuda-job older-buffers
    in_background check "a managed pool's memory is delivered with UCX_MEMTYPE_CACHE=no" \
        managed_pool_delivers UCX_MEMTYPE_CACHE=no "$memlocus" run -- ./cuda-job
    wait
    check "a registration cache that is refused is explained" refusal_is_explained
    unset UCX_MEM_BISTRO_GRACE_DURATION
    check "UCX waits at its start only if there are other threads" waits_only_for_other_threads
}

# delivers_on PREFIX
# The system's Open MPI knows nothing of CUDA, hands buffers straight to UCX, and opens that late.
delivers_on() {
    local version
    version=$(sed -n 's/^Version: \([0-9]*\.[0-9]*\).*/\1/p' "$1/lib/pkgconfig/ucx.pc")
    succeeds ucx "LD_LIBRARY_PATH=$LD_LIBRARY_PATH:$1/lib" UCX_TLS=self,sm,cuda_copy \
        UCX_MEM_LOG_LEVEL=info "$memlocus" run -- ./job ways:lasting
    expect_logged "UCX $version"
    for way in pitched async-per-thread graph-node runtime-ipc-import; do expect_delivered $way; done
}

choose_runtime "the adapter suits each UCX"
on_gpu || check "the stand-ins build" build_stand_ins
if [[ ${MLC_CUDA_MPI:-} ]]; then
    (test_cuda_ucx)
else
    skip "the adapter suits the CUDA-aware MPI's UCX" "needs MLC_CUDA_MPI"
fi
# The older versions want older CUDA runtimes, which only the simulation brings.
on_gpu && exit

test_version "the system's UCX" ""
on_ucx "MEMLOCUS_UCX=no" "" 'LeftAlone.*' MEMLOCUS_UCX=no
check "an unknown layout is left alone, with a warning" unknown_layout_is_left_alone
if [[ ${modes[0]} == *" bistro" ]]; then
    check "a UCX with 1.22's number and an older layout is served" is_served_as 22 ""
    if [[ ${MLC_CUDA_MPI:-} ]]; then
        check "a UCX 1.23 with 1.22's layout is served" is_served_as 23 "$MLC_CUDA_MPI/lib"
        check "two versions are served, the newer first" two_copies_are_served new renamed
        check "two versions are served, the older first" two_copies_are_served renamed new
    fi
fi

IFS=: read -ra prefixes <<<"${MLC_OLDER_UCX:-}"
if ((${#prefixes[@]} == 0)); then
    skip "the adapter suits older UCX versions" "needs MLC_OLDER_UCX to name their prefixes"
    exit
fi
for prefix in "${prefixes[@]}"; do test_version "${prefix##*/}" "$prefix/lib"; done

if ! use_system_mpi >missing; then
    skip "every way delivers on older UCX versions" "$(<missing)"
    exit
fi
check "the test program builds" build_job job
for prefix in "${prefixes[@]}"; do
    check "every way that ends no context delivers on ${prefix##*/}" delivers_on "$prefix"
done
