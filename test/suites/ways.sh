#!/usr/bin/env bash
# Every way to get memory, in every mode, attached early and late, with both kinds of runtime.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
# shellcheck source=test/support/modes.sh
. "$source_dir/test/support/modes.sh"

choose_runtime "every way"

# ways ATTACH [WAY]
ways() {
    in_background gtest "$setting, $linkage runtime, $1" "$setting" "MLC_TEST_MODE=$mode" \
        "MLC_TEST_ATTACH=$1" "MLC_TEST_WAY=${2:-}" "test/cuda/ways/${runtime}_$linkage"
}

for row in "${modes[@]}"; do
    read -r setting mode <<<"$row"
    for linkage in shared static; do
        ways early
        ways late
        # These ways free the other ways' buffers too, so each runs alone. They do not use the
        # runtime, so its linkage matters only in mode reloc.
        [[ $linkage == shared || $mode == reloc ]] || continue
        on_gpu || ways early pool-destroyed-first # which crashes driver 580
        ways late primary-reset
        ways late primary-release
    done
done
wait
