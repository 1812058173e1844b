#!/usr/bin/env bash
# Entry patches, import slots and the loader.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"

plugins=$build_dir/test/hook/plugins/.libs
export LD_LIBRARY_PATH=$plugins:$LD_LIBRARY_PATH

gtest hook test/hook/hook_test

read -ra program <<<"${MLC_EMULATOR:-} ./program"

# Enters a new directory with a copy of the program, and the library in each named subdirectory.
lay_out() {
    local directory
    cd -P "$(mktemp -d -p "$scratch")" || return
    cp "$build_dir/test/hook/program" .
    for directory; do install -D "$plugins/libinterposer.so" "$directory/libwanted.so"; done
}

follows_runpath() {
    lay_out first second
    expect_equal "$("${program[@]}" open libwanted.so)" "$PWD/first/libwanted.so"
}
check "a library is opened by the program's RUNPATH" follows_runpath

prefers_library_path() {
    lay_out first chosen
    export LD_LIBRARY_PATH=$PWD/chosen:$LD_LIBRARY_PATH
    expect_equal "$("${program[@]}" open libwanted.so)" "$PWD/chosen/libwanted.so"
}
check "LD_LIBRARY_PATH comes before the program's RUNPATH" prefers_library_path

skips_wrong_class() {
    lay_out first second
    printf '\1' | dd of=first/libwanted.so bs=1 seek=4 conv=notrunc status=none
    expect_equal "$("${program[@]}" open libwanted.so)" "$PWD/second/libwanted.so"
}
check "a 32-bit library earlier in the path is passed over" skips_wrong_class

reaches_system() {
    lay_out
    expect_match "$("${program[@]}" open libresolv.so.2)" '^/.*/libresolv\.so\.2$'
    expect_equal "$("${program[@]}" open libwanted.so)" none
}
check "the system's libraries come last, and a missing one leaves no error" reaches_system

avoids_canonical_stub() {
    lay_out
    timeout 20 "${program[@]}" getppid "$1" >output &
    local parent=$!
    wait "$parent"
    expect_equal "$(<output)" "$parent $parent, 2 hooked"
}
for plugin in liblazy.so libnoplt.so; do
    check "the program's own PLT stub is never the original ($plugin)" avoids_canonical_stub "$plugin"
done

keeps_plugin_runpath() {
    lay_out
    cp "$plugins/liblazy.so" .
    install -D "$plugins/libinterposer.so" sub/libneighbour.so
    "${program[@]}" neighbour ./liblazy.so
}
check "a patched library still opens a bare name by its own RUNPATH" keeps_plugin_runpath

# logged_at LEVEL
logged_at() { { UCX_MEM_LOG_LEVEL=$1 "$memlocus" info >/dev/null; } 2>&1; }
logs_each_patch() {
    local log entry
    expect_no_match "$(logged_at info)" redirected
    log=$(logged_at debug)
    expect_match "$log" 'debug: redirected mmap(64)? in libcuda\.so\.1: slot 0x'
    grep -q '^#define HAVE_ENTRY_PATCHES' "$build_dir/config.h" || return 0
    for entry in cuMemAlloc_v2 $("$memlocus" info --hooks | awk '$3 == "bistro" { print $1 }'); do
        expect_match "$log" "debug: (patched $entry at 0x|$entry at 0x.* shares the patch)"
    done
}
check "level debug shows each patched entry and each redirected slot" logs_each_patch
