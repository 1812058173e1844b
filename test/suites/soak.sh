#!/usr/bin/env bash
# A short soak in each mode. docs/dev/concurrency.md has the long ones.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"

# soak MODE OPERATIONS
# A sanitizer build takes fewer, by the factor in MLC_TEST_SLOWDOWN.
soak() {
    local length=(--operations $(($2 / ${MLC_TEST_SLOWDOWN:-1})))
    if on_gpu; then length=(--seconds 4); fi
    UCX_MEM_CUDA_HOOK_MODE=$1 "$build_dir/test/track/soak" "${length[@]}"
}
check "bistro: no wrong answer, and flat memory" soak bistro 600000
check "reloc: no wrong answer, and flat memory" soak reloc 100000
check "none: no wrong answer, and flat memory" soak none 100000
