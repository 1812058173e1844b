#!/usr/bin/env bash
# A free can be followed in the log, from its hook to its event.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"

# The program takes the driver's entries from dlsym, so only entry patches see its calls.
grep -q '^#define HAVE_ENTRY_PATCHES' "$build_dir/config.h" || { echo 1..0 && exit; }

# log_of_a_free LEVEL: without what changes from run to run.
log_of_a_free() {
    local buffer
    UCX_MEM_LOG_LEVEL=$1 "$build_dir/test/track/one_free" 2>log || return
    buffer=$(sed -n 's/^before //p' log)
    sed -E "1,/^before/d; /^after/,\$d; s/^[^ ]+ memlocus\[[0-9]+\] //; s/$buffer/BUFFER/
        s/(thread|id|subscription) [0-9]+/\1 N/" log
}

# logs LEVEL LINE...
logs() {
    local log
    log=$(log_of_a_free "$1")
    expect_equal "$log" "$(printf '%s\n' "${@:2}")"
}

says_nothing() {
    "$build_dir/test/track/one_free" 2>log
    expect_equal "$(sed -E '/^(before|after)/d' log)" ""
}

call='debug: cuMemFree_v2(BUFFER) on thread N'
event='debug: event free BUFFER+512, to subscription N'
returns='debug: cuMemFree_v2 returns 0 on thread N'
record='trace: record BUFFER+512 id N:'
check "level trace shows the call, each state, the event and the return" \
    logs trace "$call" "$record live -> freeing" "$event" "$record freeing -> removed" "$returns"
check "level debug shows only the call, the event and the return" \
    logs debug "$call" "$event" "$returns"
check "the default level shows nothing" says_nothing
