#!/usr/bin/env bash
# Under --zero-copy, a fault ends in delivery or in a clear error: never in wrong data or a hang.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
# shellcheck source=test/zero_copy/mpi/common.sh
. "$source_dir/test/zero_copy/mpi/common.sh"

# delivers_or_says EXTENDED_REGEX SCENARIO...
delivers_or_says() {
    job_under zero-copy any "${@:2}" && [[ $output == *"all delivered"* ]] && return
    if grep -aE 'wrong data|Alarm clock|Segmentation fault' <<<"$output"; then return 1; fi
    expect_match "$output" "$1"
}

no_descriptor='memlocus.*(descriptor|open files)'
for name in ucx ob1; do
    choose "$name" || continue
    for starved in sender receiver; do
        in_background check "$name: the $starved has no descriptor left for its first VMM message" \
            delivers_or_says "$no_descriptor" "starve-$starved"
        in_background check "$name: the $starved has none left for a later one" \
            delivers_or_says "$no_descriptor" send "starve-$starved"
    done
    in_background check "$name: a forked child changes nothing" \
        delivers zero-copy ipc fork:{async,vmm}
    in_background check "$name: a stopped peer holds up no free" \
        delivers zero-copy ipc stop-receiver:{malloc,async,vmm}
    in_background check "$name: a message arrives once its stopped sender goes on" \
        delivers zero-copy any stop-sender:{async,vmm}
    for kind in malloc vmm; do
        in_background check "$name: $kind memory is freed after the peer has gone" \
            delivers zero-copy ipc "outlive:$kind"
    done
done
# A reset crashes stock smcuda, and makes stock UCX fail its next copy from a mapping that it kept.
if choose ucx; then
    for kind in async vmm; do
        in_background check "ucx: $kind memory brings no wrong data after a reset" \
            delivers_or_says 'UCX +ERROR +cu' "reset:$kind"
    done
fi
wait
