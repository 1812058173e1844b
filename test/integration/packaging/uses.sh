# shellcheck shell=bash disable=SC2154
# What people do with an installed memlocus; source it after suite.sh.
# shellcheck source=test/support/mpi.sh
. "$source_dir/test/support/mpi.sh"

# Of the build directory, only the simulated driver may be found.
export LD_LIBRARY_PATH=$build_dir/test/sim/.libs
driver=$LD_LIBRARY_PATH/libcuda.so.1

enter_new_directory() { cd "$(mktemp -d -p "$scratch")" || return; }
quietly() { "$@" >quiet.log 2>&1 || { tail -n 40 quiet.log && false; }; }
needs_of() { readelf --dynamic "$1" | sed -n 's/.*NEEDED.*\[\(.*\)\]/\1/p'; }
library_directory_in() { dirname "$(find "$1" -name 'libmemlocus.a')"; }
expect_consumer_works() { expect_equal "$("$@")" "host device freed"; }

main_job() {
    use_cuda_mpi
    mpi_compile -o example "$source_dir/contrib/examples/mpi_pitched.c" "$driver"
    UCX_MEM_LOG_LEVEL=info succeeds ucx "$1/bin/memlocus" run -- ./example
    expect_match "$output" 'rows arrived intact'
    expect_logged UCX
    expect_match "$("$1/bin/memlocus" run -- cat /proc/self/maps)" " $1/.*/libmemlocus-mpi"
}

# compile_consumer PREFIX PKG_CONFIG_OPTION...
compile_consumer() {
    local flags libdir
    libdir=$(library_directory_in "$1")
    read -ra flags < <(PKG_CONFIG_PATH=$libdir/pkgconfig pkg-config --define-variable=prefix="$1" \
        --cflags --libs "${@:2}" 'memlocus >= 0.1')
    # pkg-config lists what the archive needs, but leaves choosing it to the user.
    [[ $* != *--static* ]] || flags=("${flags[@]/#-lmemlocus/-l:libmemlocus.a}")
    gcc -std=c99 -pedantic -Wall -Wextra -Werror -o consumer \
        "$source_dir/test/integration/packaging/consumer.c" "${flags[@]}" "$driver" -Wl,-rpath,"$libdir"
}

shared_c99() {
    compile_consumer "$1"
    expect_consumer_works ./consumer
}

static_c99() {
    compile_consumer "$1" --static
    expect_equal "$(needs_of consumer | grep -E 'memlocus|stdc\+\+' || true)" ""
    expect_consumer_works ./consumer
}

cmake_project() {
    quietly cmake -S "$source_dir/test/integration/packaging" -B . -DCMAKE_PREFIX_PATH="$1" -DDRIVER="$driver" \
        -DCMAKE_EXE_LINKER_FLAGS=-Wl,--as-needed
    quietly cmake --build .
    for program in with_memlocus with_static with_mpi; do expect_consumer_works "./$program"; done
    expect_match "$(ldd with_memlocus)" "libmemlocus.so.0 => $1/"
    expect_match "$(needs_of with_mpi | head -n 1)" '^libmemlocus-mpi'
}

# prepare_transport MEMLOCUS_M4
prepare_transport() {
    cp -r "$source_dir/contrib/examples/embedded/." .
    cp "$1" m4
    quietly autoreconf --install --no-recursive
}

expect_transport_works() { expect_equal "$("$1")" "A buffer on the stack goes by memcpy."; }

transport() {
    prepare_transport "$1/share/aclocal/memlocus.m4"
    expect_status 1 ./configure --quiet --with-memlocus=/nowhere 2>error
    expect_match "$(<error)" 'with-memlocus=/nowhere was given'
    quietly ./configure --with-memlocus="$1"
    quietly make
    expect_transport_works ./transport-info
}

in_new_directory() {
    enter_new_directory
    "$@"
}

# check_uses LABEL PREFIX
check_uses() {
    check "$1: the MPI example runs under memlocus run" in_new_directory main_job "$2"
    check "$1: a C99 program builds with pkg-config" in_new_directory shared_c99 "$2"
    check "$1: a C99 program links statically" in_new_directory static_c99 "$2"
    check "$1: a CMake project builds" in_new_directory cmake_project "$2"
    check "$1: a transport builds --with-memlocus=DIR" in_new_directory transport "$2"
}
