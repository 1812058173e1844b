#!/usr/bin/env bash
# Staging, the kernel and the copy engines.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"

# transfer LABEL FILTER [VARIABLE=VALUE...]
transfer() { gtest "$1" "${@:3}" test/transfer/transfer_test --gtest_filter="$2"; }

transfer bistro '*'
for mode in reloc none; do
    transfer "$mode" 'Stagings*:Harmless*:Copies.Scattered*' UCX_MEM_CUDA_HOOK_MODE=$mode
done
transfer "no context events" 'Harmless*' MEMLOCUS_CONTEXT_EVENTS=no
for limit in 0 1m 40m; do
    transfer "limit $limit" 'Capped.*' MEMLOCUS_STAGING_LIMIT=$limit
done

on_gpu && exit
transfer "CUDA 12.2" 'Stagings*:Harmless*' MLC_SIM_VERSION=12020
