#!/usr/bin/env bash
# contrib/demo, with which contrib/quickstart ends. It chooses a driver by itself.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"

# demo STATUS [VARIABLE=VALUE...]
# Leaves what it printed in $output.
demo() {
    local status=0
    output=$(env -u LD_LIBRARY_PATH MLC_BUILD_DIR="$build_dir" "${@:2}" \
        "$source_dir/contrib/demo" 2>&1) || status=$?
    echo "$output"
    expect_equal "status $status" "status $1"
}

shows_each_cure() {
    demo 0
    expect_match "$(grep -A2 '^\$ mpirun -n 2 ./pitched' <<<"$output")" '^    It crashed with a segm'
    expect_match "$output" '^    The last 4 rows arrived intact\.$'
    expect_match "$(grep -A1 ' MPI_Sendrecv at main (mpi_halo.c:' <<<"$output")" '^    - (device|host) hop: '
    expect_match "$(grep -A1 ' MPI_Allreduce at main' <<<"$output")" '^    - kernel: '
}

# A build whose command routes nothing.
fails_without_the_cure() {
    local broken=$scratch/broken
    mkdir -p "$broken/src/tools/.libs"
    ln -s "$build_dir"/{test,host-libs} "$broken"
    ln -s "$build_dir"/src/{api,adapter} "$broken/src"
    # shellcheck disable=SC2016 # for the script
    printf '#!/usr/bin/env bash\n[[ $* != *--report* ]] || export MEMLOCUS_ZERO_COPY=no\nexec %q "$@"\n' "$memlocus" \
        >"$broken/src/tools/.libs/memlocus"
    chmod +x "$broken/src/tools/.libs/memlocus"
    demo 1 MLC_BUILD_DIR="$broken"
    expect_match "$output" '^demo: memlocus did not pack the face'
}

needs_no_cuda_mpi() {
    demo 0 MLC_CUDA_MPI=
    expect_match "$output" '^    It crashed with a segmentation fault'
    expect_match "$output" '^    The faces and sums of 5 steps arrived intact'
    expect_match "$output" '^Not shown: what a CUDA-aware MPI gains'
}

if [[ ${MLC_CUDA_MPI:-} ]]; then
    check "it shows a crash and a slow solver, and the cure of each" shows_each_cure
    check "it fails if the cure does not happen" fails_without_the_cure
else
    skip "the demonstration" "needs MLC_CUDA_MPI to name a prefix with CUDA-aware UCX and Open MPI"
fi
on_gpu || check "with only an MPI that lacks CUDA, it shows a crash and its cure" needs_no_cuda_mpi
