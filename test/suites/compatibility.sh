#!/usr/bin/env bash
# Programs built against release 0.1 run unchanged on this library. They are compiled with that
# release's headers, and linked with empty libraries that have its sonames and symbol versions.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"

here=$source_dir/test/compatibility
release=$here/0.1

# Keeps a search and replace over the whole tree from changing history.
is_as_released() {
    cd "$release" || return
    sha256sum --check --quiet <<SUMS
235eb0c1915d6a67b595a4efc6d8fb33256b76351f32b1a00f0e47e41ae27004  memlocus.abi
2870246eeef29cc779a04ef71a1dda4a71d32045e19bcdba96013fafca1a4a9b  memlocus.h
8cacd22cf0256d9be64a1f8b6ca39d5b5084974cc24f2497dc75bf6ca656a643  memlocus.hpp
297b978fcfaae4fd2a709ade04ea55268ee65505cd7abcdf131f9bd38090442c  memlocus.m4
c31a69a44f0bc0ece457b5f390bf39dc7b3f2ab49710d23a754ec4976532f36f  memlocus.map
SUMS
}
check "0.1's files are as they were released" is_as_released

released_functions() { grep -oP 'mlc_\w+' "$release/memlocus.map" | sort; }

build_clients() {
    local flags=(-Wall -Wextra -Werror -I"$release" -I"$source_dir/test")
    local libraries=(-Lstand-ins -lmemlocus -ldl "-Wl,-z,now")
    mkdir stand-ins
    released_functions | sed 's/.*/void &(void) {}/' |
        gcc -shared -fPIC -o stand-ins/libmemlocus.so -x c - \
            -Wl,-soname,libmemlocus.so.0,--version-script="$release/memlocus.map"
    gcc -shared -o stand-ins/libmemlocus-mpi.so -Wl,-soname,libmemlocus-mpi.so.0 -x c /dev/null

    gcc -std=c99 "${flags[@]}" -c "$here/client.c"
    gcc -o client client.o "${libraries[@]}"
    gcc -o client-mpi client.o -Wl,--no-as-needed -lmemlocus-mpi "${libraries[@]}"
    g++ -std=c++17 "${flags[@]}" -o client-cxx "$here/client.cpp" "${libraries[@]}"
}
check "the clients build against 0.1" build_clients

calls_everything() {
    diff <(released_functions) <(nm -Du client | grep -oP 'mlc_\w+(?=@MEMLOCUS_0\.1$)' | sort)
}
check "the C client calls every function of 0.1, by 0.1's symbol version" calls_everything

parts=(names lookups routes pools markers short-outputs)
# The rest rely on hooks that see every call, which a build without Zydis lacks.
if grep -q '^#define HAVE_ENTRY_PATCHES' "$build_dir/config.h"; then
    parts+=(events regions introspection short-inputs)
    check "the C++ client runs" ./client-cxx
    check "a client that is linked with the adapters runs" ./client-mpi regions
fi
for part in "${parts[@]}"; do check "the C client runs: $part" ./client "$part"; done

reports_and_logs() {
    ./client reports >report 2>log
    expect_match "$(<log)" 'the client says 42$'
    expect_equal "$(jq -c '[.schema_version, .adapters.client.in_effect, .not_zero_copy.count,
        .memory.by_kind.device.live_bytes]' report)" '[1,true,1,4096]'
}
on_gpu || check "the C client runs: reports" reports_and_logs # a GPU host may lack jq
