#!/usr/bin/env bash
# .ci/abi itself: it lets the interface grow, and refuses every other change, even with --update.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
not_on_gpu

if ! command -v abidw >/dev/null; then
    skip "the ABI check tells growth from breaks" "needs abidw (abigail-tools)"
    exit
fi

# edit HEADER_SCRIPT [MAP_SCRIPT]
# Enters a new tree whose interface is release 0.1's, changed by those sed scripts.
edit() {
    local release=$source_dir/test/compatibility/0.1
    cd "$(mktemp -d -p "$scratch")" || return
    mkdir -p src/api src/include test/compatibility
    cp -r "$source_dir/.ci" .
    cp -r "$release" test/compatibility
    sed "$1" "$release/memlocus.h" >src/include/memlocus.h
    sed "${2:-}" "$release/memlocus.map" >src/api/memlocus.map
}

# accepts NEW_NAME SCRIPT...
accepts() {
    edit "${@:2}"
    .ci/abi --update
    grep -q "name='$1'" src/api/memlocus.abi
    diff -r test/compatibility/0.1 "$source_dir/test/compatibility/0.1"
}

# refuses REGEX SCRIPT...
refuses() {
    edit "${@:2}"
    expect_status 1 .ci/abi --update 2>error
    expect_match "$(<error)" "$1"
    [[ ! -e src/api/memlocus.abi ]]
}

new_function='/^MLC_API void mlc_finalize/a MLC_API int mlc_added(void);'
# shellcheck disable=SC2016 # sed's last line
check "a function may be added in a new version" accepts mlc_added "$new_function" \
    '$a MEMLOCUS_9.9 { global: mlc_added; } MEMLOCUS_0.1;'
check "a struct may grow at its end" accepts added 's/^} mlc_info_t;/int added; &/'
check "an enumeration may gain a value" accepts MLC_ADDED 's/^} mlc_kind_t;/, MLC_ADDED &/'

check "a function may not be added to a released version" refuses 'mlc_added is new' \
    "$new_function" '/global:/a mlc_added;'
check "a function may not be removed" refuses 'mlc_finalize has version' \
    '/^MLC_API void mlc_finalize/d' '/mlc_finalize/d'
check "a version may not be renamed" refuses 'has version MEMLOCUS_0.1' '' 's/_0\.1/_0.2/'
check "a parameter may not change" refuses 'mlc_pool_trim is' 's/size_t keep)/int keep)/'
check "a handler's parameter may not change" refuses 'mlc_handler_t is' 's/, void\* arg);/, int arg);/'
check "a member may not move" refuses 'mlc_info.id is' 's/uint64_t id;/void* added; &/'
check "a member may not change while its struct grows" refuses 'mlc_info.id is' \
    's/uint64_t id;/int64_t id;/; s/^} mlc_info_t;/int added; &/'
check "a member may not be added in padding" refuses 'mlc_peer.added is new' \
    's/^} mlc_peer_t;/int added; &/'
check "a handle may not grow" refuses 'mlc_pool, which cannot grow' 's/^} mlc_pool_t;/int added; &/'
check "a flag may not change" refuses 'MLC_CAP_RDMA is 4' 's/MLC_CAP_RDMA = 1 << 2/MLC_CAP_RDMA = 64/'
check "a macro may not change" refuses 'MLC_POOL_ALIGNMENT 256' 's/ALIGNMENT 256/ALIGNMENT 16/'
