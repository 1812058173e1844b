#!/usr/bin/env bash
# The core under valgrind's memcheck. contrib/run-sanitizers runs this suite.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"

# Entry patches change code that is mapped from a file, which valgrind does not expect by default.
memcheck=("$(type -P valgrind)" --quiet --error-exitcode=99 --smc-check=all --fair-sched=yes)

gtest cache "${memcheck[@]}" "$build_dir/test/cache/cache_test" --gtest_filter='*/0:Addresses.*'
gtest api "${memcheck[@]}" "$build_dir/test/api/api_test"
check "the soak" "${memcheck[@]}" "$build_dir/test/track/soak" --operations 50000
