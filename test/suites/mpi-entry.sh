#!/usr/bin/env bash
# How the adapter gets into an MPI job, however the job starts, and which MPIs it leaves alone.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
# shellcheck source=test/support/modes.sh
. "$source_dir/test/support/modes.sh"
# shellcheck source=test/support/job.sh
. "$source_dir/test/support/job.sh"

export MEMLOCUS_ZERO_COPY=no # routing would take the buffers before the adapters see them

sources=$source_dir/test/adapter/mpi callers=$source_dir/test/mpi/callers
adapter=$build_dir/src/adapter/.libs/libmemlocus-mpi.so
plugins=$build_dir/src/adapter/ucx/.libs
verbose=UCX_MEM_LOG_LEVEL=info

# Without memlocus this way fails under either pml, as the suite "mpi" shows.
way=graph-node

# cures PML COMMAND...
cures() {
    succeeds "$1" "$verbose" "${@:2}" "ways:$way"
    expect_delivered "$way"
}

# reaches_both PML COMMAND...
reaches_both() {
    cures "$@"
    expect_logged "answering Open MPI .* check_addr"
    [[ $1 != ucx ]] || expect_logged "$fed"
}

# through_plugin EXTENDED_REGEX COMMAND...
through_plugin() {
    cures ucx "UCX_PLUGIN_PATH=$plugins" "${@:2}"
    expect_logged "$1"
    expect_equal "$(grep -acE "$1" <<<"$output") ranks" "2 ranks"
}

# chains_with_tool LD_PRELOAD
chains_with_tool() {
    reaches_both ob1 "LD_PRELOAD=$1" ./job
    expect_match "$output" "^the tool saw 1 MPI_Init and 2 MPI_Send$"
}

# libjob.so stands in for a library of the MPI's own.
build_programs() {
    build_job job
    build_job libjob.so -shared
    mpi_compile -shared -fPIC -o tool.so "$sources/pmpi_tool.c"
}

from_fortran() {
    OMPI_FC=gfortran "${mpicc%cc}fort" -o fortran "$callers/main.f90" "$PWD/libjob.so"
    reaches_both ob1 "$memlocus" run -- ./fortran
}

from_python() {
    reaches_both ucx "$memlocus" run -- "$MLC_MPI4PY" "$callers/main.py" "$PWD/libjob.so"
}

# Against the build tree: `make install` would relink libraries that other suites are using.
link_as_pkg_config_says() {
    local flags
    read -ra flags < <(pkg-config --define-variable=libdir="${adapter%/*}" \
        --libs "$build_dir/memlocus-mpi.pc")
    build_job linked "${flags[@]}"
    build_job liblinked.so -shared "${flags[@]}"
    # The library has the main function.
    mpi_compile -o linked-indirectly "$PWD/liblinked.so"
    mpi_compile -o linked-too-late -Wl,--no-as-needed -lmpi "$PWD/liblinked.so"
}

linked_too_late_is_logged() {
    succeeds ob1 "$verbose" ./linked-too-late ways:small
    expect_logged "Open MPI is left alone: it was loaded ahead of the adapter"
}

other_mpi_is_left_alone() {
    gcc -rdynamic -o other_mpi "$sources/other_mpi.c"
    output=$(env "$verbose" "$memlocus" run -- ./other_mpi 2>&1)
    expect_match "$output" "^the other MPI has started$"
    expect_logged "this MPI is left alone: it is not Open MPI"
}

switched_off() {
    succeeds ucx "$verbose" MEMLOCUS_UCX=no MEMLOCUS_OMPI=no "$memlocus" run -- ./job ways:small
    expect_delivered small
    expect_logged "UCX is left alone: MEMLOCUS_UCX is no"
    expect_logged "is left alone: MEMLOCUS_OMPI is no"
}

refused="UCX 1\.22 runs without its caches" fed="feeding UCX 1\.22"
[[ ${modes[0]} == *" bistro" ]] || fed=$refused

if ! on_gpu; then
    check "another MPI is left alone" other_mpi_is_left_alone
fi

if ! use_cuda_mpi >missing; then
    skip "every way in works" "$(<missing)"
    exit
fi
choose_runtime "every way in works"
check "the test programs build" build_programs

in_background check "a job that starts with MPI_Init_thread is cured" \
    reaches_both ob1 "$memlocus" run -- ./job threads:multiple
in_background check "a job that starts with MPI_Session_init is cured" \
    reaches_both ob1 "$memlocus" run -- ./job session
if [[ ${MLC_MPI4PY:-} ]]; then
    in_background check "a job that starts in mpi4py is cured" from_python
elif ! on_gpu; then
    skip "a job that starts in mpi4py is cured" "needs MLC_MPI4PY to name a Python with mpi4py"
fi

if ! on_gpu; then
    if [[ $(type -P gfortran) && -x ${mpicc%cc}fort ]]; then
        in_background check "a job that starts in Fortran is cured" from_fortran
    else
        skip "a job that starts in Fortran is cured" "needs gfortran and the MPI's mpifort"
    fi
    in_background check "a PMPI tool ahead of the adapter sees its calls" \
        chains_with_tool "$PWD/tool.so:$adapter"
    in_background check "a PMPI tool behind the adapter sees its calls" \
        chains_with_tool "$adapter:$PWD/tool.so"
    in_background check "each adapter can be switched off" switched_off
    wait
    check "programs link with memlocus-mpi.pc's flags" link_as_pkg_config_says
    in_background check "linking it into the program cures" reaches_both ucx ./linked
    in_background check "linking it into an MPI library cures" reaches_both ucx ./linked-indirectly
    in_background check "linking it too late is logged" linked_too_late_is_logged
fi

in_background check "the plugin cures" through_plugin "$fed" ./job
in_background check "the plugin cures in a degraded mode" \
    through_plugin "$refused" UCX_MEM_CUDA_HOOK_MODE=reloc ./job
in_background check "the plugin and the preload make one adapter" \
    through_plugin "$fed" "$memlocus" run -- ./job
wait
