# shellcheck shell=bash disable=SC2154
# What people do with an installed memlocus; source it after suite.sh.
# shellcheck source=test/support/mpi.sh
. "$source_dir/test/support/mpi.sh"
# shellcheck source=test/integration/packaging/samples.sh
. "$source_dir/test/integration/packaging/samples.sh"

# Of the build directory, only the simulated driver may be found.
export LD_LIBRARY_PATH=$build_dir/test/sim/.libs
driver=$LD_LIBRARY_PATH/libcuda.so.1

enter_new_directory() { cd "$(mktemp -d -p "$scratch")" || return; }
quietly() { "$@" >quiet.log 2>&1 || { tail -n 40 quiet.log && false; }; }
needs_of() { readelf --dynamic "$1" | sed -n 's/.*NEEDED.*\[\(.*\)\]/\1/p'; }
expect_consumer_works() { expect_equal "$("$@")" "host device freed"; }

# The functions below take the prefix, and expect the environment that its user would have.

imports() {
    run_sample check >printed
    expect_equal "$(<printed)" "$(sample check | sed 's/.*# //')"
    python3 -B -c 'import memlocus; memlocus.kind(b"x"); print(open("/proc/self/maps").read())' >maps
    expect_match "$(<maps)" " $1/lib.*/libmemlocus\.so"
}

# job_with [VARIABLE=VALUE...]
# Runs ./app, and leaves the ranks' merged report in the file "merged".
job_with() {
    rm -rf reports && mkdir reports
    succeeds ucx MEMLOCUS_REPORT=json MEMLOCUS_REPORT_DIR=reports "$@" memlocus run -- ./app
    memlocus report --json reports >merged
}

# The example knows nothing of memlocus. Its pool memory stays on the GPU, unless routing is off.
main_job() {
    local mebibytes
    expect_equal "$(command -v memlocus)" "$1/bin/memlocus"
    expect_match "$(memlocus run -- cat /proc/self/maps)" " $1/.*/libmemlocus-mpi"
    use_cuda_mpi
    mpi_compile -o app "$source_dir/contrib/examples/mpi_async.c" "$driver"
    job_with MEMLOCUS_ZERO_COPY=no
    expect_match "$(jq -r '.findings[].code' merged)" '^staged$'

    job_with
    mebibytes=$(grep -aoP '^\d+(?= MiB arrived intact)' <<<"$output")
    expect_equal "$(jq -c '[.ranks, .findings, (.transfers.by_path | .bounce.bytes + .ipc.bytes)]' merged)" \
        "[2,[],$((mebibytes << 20))]"
}

# Stock crashes on this. The reduction shows that the kernels are there.
job_without_cuda() {
    expect_equal "$(command -v memlocus)" "$1/bin/memlocus"
    use_system_mpi
    mpi_compile -o solver "$source_dir/contrib/examples/mpi_halo.c" "$driver"
    succeeds ob1 memlocus run --report ./solver
    expect_match "$output" 'arrived intact'
    expect_match "$output" '- kernel: '
}

# compile_consumer SAMPLE
compile_consumer() {
    # shellcheck disable=SC2317 # the sample calls it
    cc() { gcc -std=c99 -pedantic -Wall -Wextra -Werror -o consumer "$@" "$driver"; }
    cp "$source_dir/test/integration/packaging/consumer.c" app.c
    run_sample "$1"
}

shared_c99() {
    pkg-config --print-errors 'memlocus >= 0.1' 'memlocus-mpi >= 0.1'
    compile_consumer pkg-config
    expect_consumer_works ./consumer
    expect_match "$(ldd consumer)" "libmemlocus.so.0 => ${1%/usr}/"
}

static_c99() {
    compile_consumer pkg-config-static
    expect_no_match "$(needs_of consumer)" 'memlocus|stdc\+\+'
    expect_consumer_works ./consumer
}

# cmake_project PREFIX COMPONENT...
cmake_project() {
    local program components=${*:2}
    sample cmake >sample.cmake
    quietly cmake -S "$source_dir/test/integration/packaging" -B . -DDRIVER="$driver" \
        -DCOMPONENTS="${components// /;}" -DCMAKE_EXE_LINKER_FLAGS=-Wl,--as-needed
    quietly cmake --build .
    for program in app "${@:2}"; do expect_consumer_works "./$program"; done
    expect_match "$(ldd app)" "libmemlocus.so.0 => ${1%/usr}/"
    expect_match "$(needs_of mpi | head -n 1)" '^libmemlocus-mpi'
}

# prepare_transport MEMLOCUS_M4
prepare_transport() {
    cp -r "$source_dir/contrib/examples/embedded/." .
    cp "$1" m4
    quietly autoreconf --install --no-recursive
}

expect_transport_works() { expect_equal "$("$1")" "A buffer on the stack goes by memcpy."; }

# transport PREFIX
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

# as_user SETUP COMMAND...
as_user() {
    enter_new_directory
    "$1"
    "${@:2}"
}

# check_jobs LABEL PREFIX SETUP
# SETUP is a command that gives the shell the user's environment.
check_jobs() {
    check "$1: the command starts, and Python imports the package" as_user "$3" imports "$2"
    check "$1: reports show the MPI example's staging, and its cure" as_user "$3" main_job "$2"
    check "$1: Debian's Open MPI sends GPU buffers" as_user "$3" job_without_cuda "$2"
}

# check_uses LABEL PREFIX SETUP [no-static]
check_uses() {
    local components=(mpi)
    check_jobs "$@"
    check "$1: a C99 program builds with pkg-config" as_user "$3" shared_c99 "$2"
    if [[ ${4:-} != no-static ]]; then
        components+=(static)
        check "$1: a C99 program links statically" as_user "$3" static_c99
    fi
    check "$1: a CMake project builds" as_user "$3" cmake_project "$2" "${components[@]}"
    check "$1: a transport builds --with-memlocus=DIR" as_user "$3" transport "$2"
}
