#!/usr/bin/env bash
# .ci/abi itself: it notices a change of the interface.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
not_on_gpu

if ! command -v abidw >/dev/null; then
    skip "the ABI check notices changes" "needs abidw (abigail-tools)"
    exit
fi

# edit SCRIPT: enters a new tree whose memlocus.h is changed by that sed script.
edit() {
    cd "$(mktemp -d -p "$scratch")" || return
    mkdir -p src/api src/include
    cp -r "$source_dir/.ci" .
    cp "$source_dir"/src/api/memlocus.{map,abi} src/api
    sed "$1" "$source_dir/src/include/memlocus.h" >src/include/memlocus.h
}

# notices REGEX SCRIPT
notices() {
    edit "$2"
    expect_status 1 .ci/abi "$build_dir" >said 2>&1
    expect_match "$(<said)" "$1"
    .ci/abi --update
    .ci/abi "$build_dir"
}
check "a changed parameter fails until the baseline is updated" notices mlc_pool_trim 's/size_t keep)/int keep)/'
check "so does a moved member" notices "'uint64_t id' offset changed" 's/uint64_t id;/void* added; &/'
check "so does a changed flag" notices MLC_CAP_RDMA 's/MLC_CAP_RDMA = 1 << 2/MLC_CAP_RDMA = 64/'
