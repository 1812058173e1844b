#!/usr/bin/env bash
# Whatever fails, the answers stay right, and a fallback mode gives its reason.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
# shellcheck source=test/integration/process/common.sh
. "$source_dir/test/integration/process/common.sh"

faulty=LD_PRELOAD=$libraries/libfaults.so
explained='^(bistro: $|(reloc|none): .)'

# info_gives MODE REASON_REGEX VARIABLE=VALUE...
info_gives() {
    prints "^Mode +$1\$" "${@:3}" "$memlocus" info
    expect_match "$output" "^Reason +.*$2"
}

# degrades FAULT MODE REASON_REGEX
degrades() {
    prints "^$2: .*$3" "$faulty" "MLC_FAULT=$1" "$programs/workload" late
    info_gives "$2" "$3" "$faulty" "MLC_FAULT=$1"
}
check "without /proc the driver is asked" degrades proc none /proc/self
[[ $best_mode != bistro ]] ||
    check "without executable memory import slots are used" degrades exec reloc executable

on_gpu && exit

check "a driver that maps memory unseen by the hooks is asked from then on" \
    prints '^none: .*outside the address space' "$programs/workload" hidden-mapping

# each_call CALL SUFFIX REGEX [VARIABLE=VALUE...] COMMAND...
# Fails the first such call, then in a new process the second, until none is left.
each_call() {
    local nth=0 output=
    : >outcomes
    while [[ $output == *'injected fault'* || $nth == 0 ]]; do
        nth=$((nth + 1))
        output=$(limited "$faulty" "MLC_FAULT=$1 $nth$2" "${@:4}" 2>&1) ||
            { echo "call $nth: $output" && return 1; }
        echo "$output" >>outcomes
    done
    grep -E "$3" outcomes | sed -E 's/0x[0-9a-f]+/ADDRESS/; s/; it begins.*//' | sort | uniq -c
    expect_equal "$(grep -cE "$3" outcomes) explained" "$nth explained"
    ((nth > 1))
}

for call in mmap mprotect; do
    check "each $call fails in turn" each_call "$call" "" "$explained" "$programs/workload" early
    check "each $call fails in turn, attaching late to import slots" \
        each_call "$call" "" "$explained" UCX_MEM_CUDA_HOOK_MODE=reloc "$programs/workload" late
    check "each $call fails with all after it" \
        each_call "$call" + "$explained" "$programs/workload" late
    check "info has a reason whichever $call fails" \
        each_call "$call" "" '^(Mode +bistro$|Reason +.)' "$memlocus" info
done

each_driver_call() {
    local nth=0 status=0
    while ((status == 0)); do
        nth=$((nth + 1))
        output=$(limited "$programs/failing_driver" "$1" "$nth" 2>&1) || status=$?
        expect_match "call $nth:"$'\n'"$output" "$explained"
    done
    expect_equal "$status" 3
    ((nth > 1))
}
for entry in cuDriverGetVersion cuPointerGetAttributes cuMemRetainAllocationHandle cuMemRelease \
    cuMemHostRegister_v2 cuMemHostUnregister cuDeviceGetAttribute cuDeviceCanAccessPeer \
    cuDevicePrimaryCtxGetState cuDevicePrimaryCtxRetain cuDevicePrimaryCtxRelease; do
    check "each $entry of ours fails in turn" each_driver_call "$entry"
done
