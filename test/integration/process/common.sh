# shellcheck shell=bash disable=SC2154,SC2034
# For the suites that run the programs in this directory; source it after suite.sh.

programs=$build_dir/test/integration/process
libraries=$programs/libraries/.libs
shared_library=$build_dir/src/api/.libs/libmemlocus.so.0

# The mode of an undisturbed process, and what the programs print in it.
best_mode=bistro best_state='^bistro: $'
grep -q '^#define HAVE_ENTRY_PATCHES' "$build_dir/config.h" || best_mode=reloc best_state='^reloc: .'

export CUDA_DEVICE_MAX_CONNECTIONS=1 # a real driver then makes contexts sooner

# limited [VARIABLE=VALUE...] COMMAND...
limited() { timeout --kill-after=5 60 env "$@"; }

# prints REGEX [VARIABLE=VALUE...] COMMAND...
# It must succeed and print such a line. What it printed is left in $output.
prints() {
    local status=0
    output=$(limited "${@:2}" 2>&1) || status=$?
    ((status == 0)) ||
        { printf 'status %d from %s:\n%s\n' "$status" "${*:2}" "$output" && return 1; }
    expect_match "$output" "$1"
}

# prints_only REGEX [VARIABLE=VALUE...] COMMAND...
prints_only() {
    prints "$@"
    expect_equal "$(grep -avE -- "$1" <<<"$output" || true)" ""
}
