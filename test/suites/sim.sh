#!/usr/bin/env bash
# The simulated driver and runtime themselves. The facts that they imitate are checked on a GPU too.

# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"

# Streams that share a hardware queue would wait for each other by accident.
gtest "facts" CUDA_DEVICE_MAX_CONNECTIONS=32 test/sim/facts_test
on_gpu && exit

libraries=$build_dir/test/sim/.libs

binds_like_the_real_driver() {
    local listing
    listing=$(readelf -dr --wide "$libraries/libcuda.so.1")
    expect_match "$listing" '\(SYMBOLIC\)'
    for import in mmap mmap64 munmap; do expect_match "$listing" "JUMP_SLOT .* ${import}[@ ]"; done
    [[ $listing != *BIND_NOW* ]]
}

runtime_is_versioned_and_imports_no_entry() {
    local symbols
    symbols=$(nm -D "$libraries/libcudart.so.$1")
    expect_match "$symbols" " T cudaMalloc@@libcudart.so.$1"
    [[ $symbols != *" U cu"* ]]
}

gtest "13.0" test/sim/sim_test
gtest "12.2" MLC_SIM_VERSION=12020 test/sim/sim_test
check "the driver is symbolic and binds its mapping calls lazily" binds_like_the_real_driver
for major in 12 13; do
    check "runtime $major is versioned and imports no driver entry" \
        runtime_is_versioned_and_imports_no_entry "$major"
done
