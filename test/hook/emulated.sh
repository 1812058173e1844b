#!/usr/bin/env bash
# What test/aarch64 runs with 64 KiB pages. qemu then leaves some data pages out of the maps file,
# so most import slots cannot be patched.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"

export LD_LIBRARY_PATH=$build_dir/test/hook/plugins/.libs:$LD_LIBRARY_PATH
gtest hook test/hook/hook_test --gtest_filter='Entries.*:Objects.*'

agrees() {
    local output
    output=$("$memlocus" check)
    expect_match "$output" ', mode bistro$'
    expect_match "$output" ' ok, 0 not supported, 0 failed$'
}
check "memlocus agrees with the simulated driver" agrees
