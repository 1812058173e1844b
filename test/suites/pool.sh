#!/usr/bin/env bash
# Pools.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"

# pool LABEL FILTER [VARIABLE=VALUE...]
# Every fixture runs in every mode, unless it states other needs: see test/support/needs.hpp.
pool() { gtest "$1" "${@:3}" test/pool/pool_test --gtest_filter="$2"; }

# Streams that share a hardware queue would be ordered by accident, and the controls would fail.
export CUDA_DEVICE_MAX_CONNECTIONS=32

in_mode() {
    local mode=UCX_MEM_CUDA_HOOK_MODE=$1
    pool "$1" '-Teardown*' "$mode"
    pool "$1, plain" 'Order*:Captures*:*BesideCuda*' "$mode" MEMLOCUS_CONTEXT_EVENTS=no
    # Contexts are slow to make on a GPU, and pools do not rely on the hooks to see them end.
    if [[ $1 == bistro ]] || ! on_gpu; then
        pool "$1" 'Teardown*' "$mode" CUDA_DEVICE_MAX_CONNECTIONS=1
    fi
}

# On the simulation they mostly sleep. On a GPU, some take all of its memory.
for mode in ${MLC_HOOK_MODES:-bistro reloc bistro,reloc none}; do
    apart in_mode "$mode" &
    if on_gpu; then wait; fi
done
wait

export CUDA_DEVICE_MAX_CONNECTIONS=1
outlives_the_driver() {
    expect_equal "$("$build_dir/test/pool/outlive" 2>&1)" \
        "the CUDA context has been destroyed or reset: 0 0 0 0 0 0"
}
check "a static object frees quietly after the driver has gone" outlives_the_driver

plugs_in() { expect_equal "$("$build_dir/test/pool/plug_in" 2>&1)" "device reused"; }
check "PyTorch's entry points need neither mlc_init nor a context" plugs_in

on_gpu && exit
pool "CUDA 12.2" '-Teardown*' MLC_SIM_VERSION=12020
pool "CUDA 12.2" 'Teardown*' MLC_SIM_VERSION=12020
