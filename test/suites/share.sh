#!/usr/bin/env bash
# Device memory between processes, by token.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"

# Streams that share a hardware queue would wait for the long kernel by accident.
export CUDA_DEVICE_MAX_CONNECTIONS=32

mkdir job
gtest bistro UCX_MEM_CUDA_HOOK_MODE=bistro MLC_SIM_JOB="$scratch/job" test/share/share_test
