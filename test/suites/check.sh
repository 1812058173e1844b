#!/usr/bin/env bash
# `memlocus check`: it passes when memlocus answers correctly, and fails on each wrong answer.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
# shellcheck source=test/support/modes.sh
. "$source_dir/test/support/modes.sh"

# passes SETTING MODE
passes() {
    local output status=0 ways
    ways=$("$memlocus" check --list | grep -vc pool-destroyed-first) # only by name
    output=$(env "$1" "$memlocus" check 2>&1) || status=$?
    expect_match "$output" ", 0 failed$"
    expect_match "$output" ", mode $2(:|$)"
    expect_equal $status 0
    on_gpu || expect_match "$output" "^$ways ok, 0 not supported"
}

# fails_with STATUS REGEX COMMAND...
fails_with() {
    local output status=0
    output=$("${@:3}" 2>&1) || status=$?
    expect_match "$output" "$2"
    expect_equal $status "$1"
}

# catches LIE REGEX
catches() {
    fails_with 1 "^small .* DIFFERS: $2" env "MLC_TEST_LIE=$1" "$build_dir/test/tools/lying_check" small
}

takes_only_the_ways_named() {
    expect_match "$("$memlocus" check pitched vmm)" "^2 ok, 0 not supported, 0 failed$"
}

for row in "${modes[@]}"; do
    read -r setting mode <<<"$row"
    in_background check "every way agrees with $setting" passes "$setting" "$mode"
done
wait

check "a wrong kind is caught" catches kind "first byte: mlc_kind says host, the driver device"
check "a wrong device is caught" catches device "first byte: .*device 1, the driver device 0"
check "a byte too many is caught" catches too-long "first byte: .* of 1001, .*other bounds"
check "a byte too few is caught" catches too-short "first byte: .* of 999, .*other bounds"
check "a stale answer is caught" catches release "after release, .*says device, the driver host"

check "it takes only the ways named" takes_only_the_ways_named
check "an unknown way is a usage error" fails_with 2 "no way is called 'x'" "$memlocus" check x
check "with no usable GPU it says so, with a status of its own" \
    fails_with 3 "^memlocus check: no usable GPU: cuInit returned 100$" \
    env CUDA_VISIBLE_DEVICES= "$memlocus" check
