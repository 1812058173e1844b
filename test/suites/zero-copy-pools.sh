#!/usr/bin/env bash
# CUDA's pools: the same tests on the driver's own, and served from slabs.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"

program=test/zero_copy/pools/pools_test

# Streams that share a hardware queue would wait for each other by accident.
export CUDA_DEVICE_MAX_CONNECTIONS=32

gtest "driver" $program --gtest_filter='-Slabs*'
gtest "zero-copy" MEMLOCUS_ZERO_COPY=yes $program
