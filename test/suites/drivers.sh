#!/usr/bin/env bash
# A driver that forwards to another library, a second one, an old one, and none at all.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
# shellcheck source=test/integration/process/common.sh
. "$source_dir/test/integration/process/common.sh"
not_on_gpu

simulation=$build_dir/test/sim/.libs/libcuda.so.1

# build_forwarder FILE [FLAG...]
build_forwarder() {
    mkdir -p "$(dirname "$1")"
    gcc -shared -fPIC -I"$source_dir/test" -o "$1" -Wl,-Bsymbolic,-soname,"${1##*/}" \
        "$source_dir/test/integration/process/libraries/forwarder.c" "${@:2}" -ldl
}
sed 's/libcuda\.so\.1/libreal.so.1/g' "$simulation" >libreal.so.1 # which changes its soname
dependency=("-Wl,--no-as-needed,-rpath,$PWD" libreal.so.1)
build_forwarder opens/libcuda.so.1
build_forwarder depends/libcuda.so.1 "${dependency[@]}"
build_forwarder few/libcuda.so.1 -DFEW_ENTRIES "${dependency[@]}"
build_forwarder ./libwrappers.so
gcc -shared -o libempty.so -x c /dev/null

# is_found_out DIRECTORY ENTRIES EVIDENCE_REGEX [VARIABLE=VALUE...]
is_found_out() {
    local when
    for when in early late; do
        prints "^none: libcuda.so.1 forwards to another library: ($3)" \
            "LD_LIBRARY_PATH=$PWD/$1:$LD_LIBRARY_PATH" "MLC_FORWARDER_TARGET=$PWD/libreal.so.1" \
            "MLC_FORWARDER_ENTRIES=$2" "${@:4}" "$programs/drivers" forwarded "$when"
    done
}
theirs='cuMemAlloc is in .*libreal' opened='it has opened .*libreal'
for mode in bistro reloc; do
    asked=UCX_MEM_CUDA_HOOK_MODE=$mode
    check "$mode: a driver whose dependency has most entries is asked every time" \
        is_found_out few theirs 'cuMemAlloc_v2 is in .*libreal' "$asked"
    check "$mode: so is one that hands out its dependency's entries" \
        is_found_out depends theirs "$theirs" "$asked"
    check "$mode: so is one that hides its dependency" \
        is_found_out depends own 'it depends on .*libreal' "$asked"
    check "$mode: so is one that opens another at its first call" \
        is_found_out opens theirs "$theirs" MLC_FORWARDER_LOADS=at-first-call "$asked"
    check "$mode: so is one that hides what it opens at its first call" \
        is_found_out opens own "$opened" MLC_FORWARDER_LOADS=at-first-call "$asked"
    check "$mode: so is one that has no entries before cuInit" \
        is_found_out opens theirs "it has no entries|$theirs" MLC_FORWARDER_LOADS=at-init "$asked"
done
if [[ $best_mode == bistro ]]; then
    check "a driver that hands out other entries after cuInit is asked from then on" \
        is_found_out opens own-at-first "$theirs" MLC_FORWARDER_LOADS=at-init
    check "so is one that hides what it opens in cuInit" \
        is_found_out opens own "$opened" MLC_FORWARDER_LOADS=at-init
fi
check "a helper library that the driver opens costs no mode" prints_only "$best_state" \
    "CUDA_INJECTION64_PATH=$PWD/libempty.so" "$programs/drivers" beside "$PWD/libempty.so"
check "wrappers of the driver's entries that are loaded after it cost no mode" \
    prints_only "$best_state" "$programs/drivers" beside "$PWD/libwrappers.so"
check "preloaded wrappers of the driver's entries cost no mode" prints_only "$best_state" \
    "LD_PRELOAD=$PWD/libwrappers.so" "$programs/drivers" beside "$PWD/libempty.so"

mkdir second stub
cp "$simulation" second/libcuda.so.1
gcc -shared -fPIC -Wl,-soname,libcuda.so.1 -x c -o stub/libcuda.so.1 - <<<"$(
    printf 'int %s(void) { return 34; }\n' cuInit cuDriverGetVersion cuPointerGetAttributes)"
stub=LD_LIBRARY_PATH=$PWD/stub:$library_path

# with_second REGEX HOW [VARIABLE=VALUE...]
with_second() { prints "$1" "${@:3}" "$programs/drivers" second "$PWD/second/libcuda.so.1" "$2"; }
gave_up='^none: a second CUDA driver is loaded: .*/second/'
for how in after before; do
    check "the driver takes the place of the toolkit's stub, $how mlc_init" \
        with_second "$best_state" "$how" "$stub"
    check "so it does in mode none" with_second '^none: UCX' "$how" "$stub" UCX_MEM_CUDA_HOOK_MODE=none
done
check "a stub that only memlocus opened is closed again" \
    prints_only "^none: the driver is the toolkit's stub" "$stub" "$programs/drivers" stub
check "a stub that comes second costs no mode" \
    prints_only "$best_state" "$programs/drivers" beside "$PWD/stub/libcuda.so.1"
for how in after before beside namespace; do
    check "a second driver's memory is never host memory: $how" with_second "$gave_up" "$how"
    check "nor in mode reloc" with_second "$gave_up" "$how" UCX_MEM_CUDA_HOOK_MODE=reloc
    check "nor in mode none" with_second '^none: UCX' "$how" UCX_MEM_CUDA_HOOK_MODE=none
    check "nor where the loader cannot be patched" \
        with_second "$gave_up" "$how" "LD_PRELOAD=$libraries/libfaults.so" MLC_FAULT=exec
done

for mode in bistro reloc none; do
    check "$mode: one chunk in a range of 64 GiB is found" \
        prints_only '^$' "UCX_MEM_CUDA_HOOK_MODE=$mode" "$programs/drivers" long-range
done

# finds_mappings VERSION
finds_mappings() {
    local mode when
    for mode in bistro reloc none; do
        for when in early late; do
            prints_only '^$' "MLC_SIM_VERSION=$1" "UCX_MEM_CUDA_HOOK_MODE=$mode" \
                "$programs/drivers" old-mappings "$when"
        done
    done
}
for version in 10020 11020 11060; do
    check "on driver $version, VMM mappings take few calls and raise free events" \
        finds_mappings "$version"
done
check "on driver 11020, which names no pools, pool memory raises free events" \
    prints_only '^$' MLC_SIM_VERSION=11020 "$programs/drivers" old-pool

# A file that cannot be loaded hides the system's driver, if there is one.
mkdir absent && : >absent/libcuda.so.1
no_driver=LD_LIBRARY_PATH=$PWD/absent:$library_path
check "with no driver, lookups do not take the loader's lock" \
    prints_only '^$' "$no_driver" "$programs/drivers" absent "$PWD/libempty.so"
check "a driver that takes an unloaded library's place is noticed" prints_only "$best_state" \
    "$no_driver" "$programs/drivers" arriving "$PWD/libempty.so" "$simulation"
