#!/usr/bin/env bash
# Completion markers.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"

# stream LABEL [VARIABLE=VALUE...]
stream() { gtest "$@" test/stream/stream_test; }

# Streams that share a hardware queue would be ordered by accident, and the control would fail.
export CUDA_DEVICE_MAX_CONNECTIONS=32

for mode in bistro reloc bistro,reloc none; do
    stream "$mode" UCX_MEM_CUDA_HOOK_MODE=$mode
    stream "$mode, plain" UCX_MEM_CUDA_HOOK_MODE=$mode MEMLOCUS_CONTEXT_EVENTS=no
done

on_gpu && exit
stream "CUDA 12.2" MLC_SIM_VERSION=12020
