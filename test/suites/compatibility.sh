#!/usr/bin/env bash
# What users of earlier releases have written and stored still works. Each directory of
# test/compatibility has a release's files: the samples that were new in its manual, its ucx.conf,
# and reports that it wrote.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"

here=$source_dir/test/compatibility
flags=(-Wall -Wextra -Werror -I"$source_dir/src/include" -I"$source_dir/test")
libraries=(-L"$build_dir/src/api/.libs" -lmemlocus -ldl)
has_entry_patches() { grep -q '^#define HAVE_ENTRY_PATCHES' "$build_dir/config.h"; }

# ---- Programs ----

prints_host() {
    gcc -std=c99 "${flags[@]}" -o kind "$1" "${libraries[@]}"
    expect_equal "$(./kind)" host
}
for release in 0.1 0.2; do check "$release's first program works" prints_host "$here/$release/kind.c"; done

samples_work() {
    gcc -std=c99 "${flags[@]}" -c "$here"/0.1/{events,lookups,pools,regions,routes}.c \
        "$here"/0.2/{is_host,sharing}.c
    g++ -std=c++17 "${flags[@]}" -o manual "$here/manual.cpp" "$here"/*/*.cpp ./*.o "${libraries[@]}"
    ./manual
}
# They rely on hooks that see every call, which a build without Zydis lacks.
! has_entry_patches || check "the functions that the manuals show work" samples_work

toolkit=$(configured CUDA_HOME)/include
[[ ! -e $toolkit/cuda.h ]] || check "the sample for CCCL compiles" g++ -std=c++17 "${flags[@]}" \
    -isystem "$toolkit" -isystem "$toolkit/cccl" -fsyntax-only -x c++ "$here/0.1/resource.cuda"

build_clients() {
    gcc -std=c99 "${flags[@]}" -o client "$here/client.c" "${libraries[@]}"
    g++ -std=c++17 "${flags[@]}" -o client-cxx "$here/client.cpp" "${libraries[@]}"
}
check "clients that use all of 0.1's interface build" build_clients

parts=(names lookups routes pools markers short-outputs)
if has_entry_patches; then
    parts+=(events regions introspection short-inputs)
    check "the C++ client runs" ./client-cxx
fi
for part in "${parts[@]}"; do check "the C client runs: $part" ./client "$part"; done

on_gpu && exit # a GPU host may lack jq

reports_and_logs() {
    ./client reports >report 2>log
    expect_match "$(<log)" 'the client says 42$'
    expect_equal "$(jq -c '[.schema_version, .adapters.client.in_effect, .not_zero_copy.count,
        .memory.by_kind.device.live_bytes]' report)" '[1,true,1,4096]'
}
check "the C client runs: reports" reports_and_logs

# ---- Stored files ----

# opens_whole FILE SETTINGS
# The manuals' files have a section for some machines only.
opens_whole() {
    cd "$(mktemp -d -p "$scratch")" || return
    cp "$here/$1" ucx.conf
    "$memlocus" info --json >info.json 2>log
    expect_equal "$(sed -E '/ info: |cannot tell whether/d' log)" ""
    expect_equal "$(jq -r '.config | to_entries[] | select(.value.source != "default") |
        "\(.key)=\(.value.value)"' info.json | sed '/HOOK_MODE=reloc/d' | xargs)" "$2"
}
check "0.1's ucx.conf opens whole" opens_whole 0.1/ucx.conf "UCX_MEM_LOG_LEVEL=info"
check "0.2's ucx.conf opens whole" opens_whole 0.2/ucx.conf "UCX_MEM_LOG_LEVEL=error MEMLOCUS_ZERO_COPY=yes"
check "settings that have gone make no noise" opens_whole 0.2/retired.conf "MEMLOCUS_ZERO_COPY=yes"

# merges RELEASE FILTER EXPECTED
merges() {
    expect_quiet "$memlocus" report "$here/$1"/*.json
    expect_quiet "$memlocus" report --html="$1.html" "$here/$1"/*.json
    expect_equal "$("$memlocus" report --json "$here/$1"/*.json | jq -c "[.skipped, .ranks, $2]")" "$3"
}
check "0.1's report opens whole" merges 0.1 \
    '.findings[].code, .measures.peak_device_bytes.most' '[[],1,"not-zero-copy",2097152]'
check "0.2's reports open whole" merges 0.2 \
    '(.findings[] | .code, .ranks, .worst.host), .measures.staged_bytes.most,
     (.transfers | (.by_site | length), (.by_region | keys)), (.memory_over_time | length > 0)' \
    '[[],2,"staged",2,"node1",25165824,3,["halo"],true]'
