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
for limit in 0 1m 48m; do
    transfer "limit $limit" 'Capped.*' MEMLOCUS_STAGING_LIMIT=$limit
done

on_gpu && exit
transfer "CUDA 12.2" 'Stagings*:Harmless*' MLC_SIM_VERSION=12020

# The command is configure's for clang, which the build may not have used.
reads_parameters_in_place() {
    local ptx
    ptx=$(clang -x cuda -std=c++17 -O3 -S --cuda-device-only --cuda-gpu-arch=sm_70 -ffreestanding \
        -nocudainc -nocudalib --cuda-path=/nonexistent -Xclang -target-feature -Xclang +ptx63 \
        -I"$source_dir/src" "$source_dir/src/transfer/kernels/kernels.cu" -o -)
    expect_match "$ptx" '\.entry mlc_move_many'
    expect_no_match "$ptx" '\.local'
}
check "clang's kernel reads its parameters in place" reads_parameters_in_place
