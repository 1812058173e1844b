#!/usr/bin/env bash
# Every function and every hook works on a thread with the smallest stack, in every mode.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
# shellcheck source=test/support/modes.sh
. "$source_dir/test/support/modes.sh"
# shellcheck source=test/integration/process/common.sh
. "$source_dir/test/integration/process/common.sh"

not_on_gpu # the real driver's own calls may need more

# All that takes stack is switched on, a warning about a bad line included.
cat >ucx.conf <<TEXT
UCX_MEM_LOG_LEVEL=trace
MEMLOCUS_REPORT=json
MEMLOCUS_TIMELINE=yes
MEMLOCUS_REPORT_DIR=$scratch
[this machine]
Product name=*
UCX_MEM_ALLOC_ALIGN=much
TEXT

# works SETTING MODE SCENARIO...
works() {
    rm -f memlocus.*
    prints "^mode $2\$" "$1" "$programs/small_stack" "${@:3}"
    expect_match "$output" 'UCX_MEM_ALLOC_ALIGN cannot be "much"'
    expect_match "$(cat memlocus.*[0-9].json)" '"schema_version": 1'
}

for row in "${modes[@]}"; do
    read -r setting mode <<<"$row"
    check "every function works on the smallest stack, with $setting" \
        works "$setting" "$mode" functions
    check "every hook works on the smallest stack, with $setting" works "$setting" "$mode" hooks
done
check "the adapter loads and attaches on the smallest stack" \
    works MEMLOCUS_UCX=yes "$best_mode" adapter "$build_dir/src/adapter/.libs/libmemlocus-mpi.so.0"

# functions NM-OPTION FILE
functions() { nm -D "$1" "$2" | sed -n 's/.* [TU] \(mlc_[a-z_0-9]*\).*/\1/p' | sort; }
calls_every_function() {
    expect_equal "$(comm -23 <(functions --defined-only "$shared_library") \
        <(functions --undefined-only "$programs/small_stack"))" ""
}
check "small_stack.cpp calls every public function" calls_every_function
