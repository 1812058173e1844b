#!/usr/bin/env bash
# The part of mlc_is_host that memlocus.h puts into other people's programs.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
not_on_gpu

include=$source_dir/src/include
client=$source_dir/test/api/inline_client.c
libraries=$build_dir/src/api/.libs
strict=(-Wall -Wextra -Werror -pedantic -Wconversion -Wsign-conversion -Wcast-qual -Wcast-align
    -Wshadow -Wundef -I"$include")
# The build's flags may name a sanitizer, which the library then needs.
read -ra cc <<<"$(configured CC) $(configured CFLAGS) $(configured LDFLAGS)"

compiles_strictly() {
    local compiler
    for compiler in gcc $(command -v clang); do
        "$compiler" "${strict[@]}" -std=c99 -Wdeclaration-after-statement -O2 -c "$client"
        "$compiler" "${strict[@]}" -x c++ -std=c++11 -Wold-style-cast -O0 -c "$client"
    done
}
check "it compiles without a warning as C99 and as C++11" compiles_strictly

needs_nothing_unless_called() {
    gcc -I"$include" -O0 -fkeep-inline-functions -c -o old.o -x c - \
        <<<$'#include <memlocus.h>\nint main(void) { return mlc_kind(0); }'
    expect_equal "$(nm old.o | grep -o 'mlc_.*')" mlc_kind
}
check "a program that does not call it needs no new symbol" needs_nothing_unless_called

# build FLAG...
build() { "${cc[@]}" -I"$include" -o client "$client" -Wl,--wrap=mlc_is_host "$@"; }

# prints EXPECTED FLAG...
prints() {
    build -L"$libraries" -lmemlocus "${@:2}"
    expect_equal "$(./client)" "$1"
}
check "MLC_NO_INLINE makes it a call" prints "host 1, calls 1" -DMLC_NO_INLINE

in_mode() { UCX_MEM_CUDA_HOOK_MODE=$1 prints "${@:2}"; }
check "it calls where nothing is hooked" in_mode none "host 1, calls 1"

# Without entry patches nothing tells of a second driver, so the map is never believed.
if ! grep -q '^#define HAVE_ENTRY_PATCHES' "$build_dir/config.h"; then
    check "it calls in a build without entry patches" in_mode reloc "host 1, calls 1"
    exit
fi
check "it makes no call in mode reloc" in_mode reloc "host 1, calls 0"
check "it makes no call without optimisation" in_mode reloc "host 1, calls 0" -O0

with_a_copy_relocation() {
    in_mode reloc "host 1, calls 0" -fno-pie -no-pie
    expect_match "$(readelf -rW client)" '_COPY .* mlc_host_map_v1'
}
check "it makes no call through a copy relocation" with_a_copy_relocation

under_an_address_limit() {
    build -L"$libraries" -lmemlocus
    expect_equal "$(ulimit -v 200000 && UCX_MEM_CUDA_HOOK_MODE=reloc ./client)" "host 1, calls 0"
}
# A sanitizer reserves terabytes.
if [[ ${cc[*]} != *-fsanitize* ]]; then
    check "it makes no call with 200 MB of address space" under_an_address_limit
fi

# A later release, or another copy of the library that is found first but never initialised.
with_a_map_that_is_switched_off() {
    "${cc[@]}" -shared -fPIC -o libother.so -x c - \
        <<<'static unsigned long words[8193]; const void* const mlc_host_map_v1 = words;'
    build -L"$libraries" -lmemlocus
    expect_equal "$(ASAN_OPTIONS=verify_asan_link_order=0 LD_PRELOAD=./libother.so ./client)" \
        "host 1, calls 1"
}
check "a library whose map has a limit of zero is always called" with_a_map_that_is_switched_off

linked_statically() {
    local private
    read -ra private <<<"$(sed -n 's/^Libs.private://p' "$build_dir/memlocus.pc")"
    build "$libraries/libmemlocus.a" "${private[@]}"
    expect_equal "$(UCX_MEM_CUDA_HOOK_MODE=reloc ./client)" "host 1, calls 0"
}
if [[ -e $libraries/libmemlocus.a ]]; then
    check "it makes no call when linked statically" linked_statically
fi
