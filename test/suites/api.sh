#!/usr/bin/env bash
# Lookups and events through the public API.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"

# Every fixture runs in every mode, unless it states other needs: see test/support/needs.hpp.
for mode in ${MLC_HOOK_MODES:-bistro reloc none}; do
    gtest "$mode" "UCX_MEM_CUDA_HOOK_MODE=$mode" test/api/api_test
done

exports_only_its_own_names() {
    local library=$build_dir/src/api/.libs/libmemlocus.so.0 defined
    defined=$(nm -DC --defined-only "$library")
    expect_match "$defined" ' T mlc_init@@MEMLOCUS_0\.1$'
    # The adapters' private interface is namespace mlc, in a version without a number.
    expect_equal "$(sed -E '/^\S+ \S (mlc_|MEMLOCUS_)|mlc::.*@MEMLOCUS_[A-Z]/d' <<<"$defined")" ""
    expect_no_match "$(readelf -d "$library" | grep NEEDED)" 'cuda|uc[mps]|mpi|stdc'
    expect_no_match "$(nm -D --undefined-only "$library")" ' _Z'
}
preload_shares_no_cxx_symbol() {
    local symbols
    symbols=$(nm -D "$build_dir/src/adapter/.libs/libmemlocus-mpi.so.0")
    expect_match "$symbols" ' T MPI_Abort$'
    expect_equal "$(sed -nE '/ U _Z[A-Z]*3mlc/d; / _Z/p' <<<"$symbols")" ""
}
# This describes the library as it is shipped. A sanitizer brings dependencies of its own.
if [[ $(readelf -d "$build_dir/src/api/.libs/libmemlocus.so.0") != *lib[at]san* ]]; then
    check "libmemlocus exports only its own names, and needs no CUDA, UCX, MPI or libstdc++" \
        exports_only_its_own_names
    check "libmemlocus-mpi exports no C++ symbol, and needs only libmemlocus's" preload_shares_no_cxx_symbol
fi

on_gpu && exit
gtest "CUDA 12.2" MLC_SIM_VERSION=12020 test/api/api_test

# Hides the system's driver, if there is one, behind a file that cannot be loaded.
without_driver() {
    : >libcuda.so.1
    LD_LIBRARY_PATH=$PWD:$library_path "$build_dir/test/api/driverless" "$@" 2>&1
}
answers_host_quietly() { expect_equal "$(without_driver)" "host host none"; }
check "with no driver all is host memory, quietly" answers_host_quietly

notices_a_late_driver() {
    expect_equal "$(without_driver "$build_dir/test/sim/.libs/libcuda.so.1" | tail -n 1)" \
        "device device bistro"
}
check "a driver that arrives later by another path is noticed" notices_a_late_driver
