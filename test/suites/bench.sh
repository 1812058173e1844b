#!/usr/bin/env bash
# The benchmarks still run, and every contender still answers correctly. Nothing here is timed.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
not_on_gpu

bench=$source_dir/contrib/bench

# [filter=REGEX] [other=BUILD] reports BENCHMARK PATTERN...
reports() {
    local report pattern
    report=$("$bench/run" --build "$build_dir" --json "$1.json" --simulated --smoke "$1" \
        ${filter:+--filter "$filter"} ${other:+--other "$other"})
    expect_match "$report" '^- GPU: none: simulated'
    for pattern in "${@:2}"; do expect_match "$report" "$pattern"; done
}

every_family_is_timed() {
    local call patterns=()
    for call in Send Sendrecv Isend Startall Bcast Gather Allgather Alltoall{,v,w} \
        Neighbor_alltoall Allreduce Unpack Get; do
        patterns+=("MPI_$call. \| [0-9,.]+ to [0-9,.]+ \|")
    done
    reports calls "${patterns[@]}" "/isend/halo/malloc/800 \|$figure"
}

a_contender_that_prints_no_time_is_stopped() {
    PYTHONPATH=$bench expect_status 1 timeout 60 python3 -B -c '
from subprocess import PIPE, Popen
from harness.pairs import burst
with Popen(["sh", "-c", "echo warning; exec sleep 99"], stdin=PIPE, stdout=PIPE, text=True) as one:
    burst(one)' 2>failure
    expect_match "$(<failure)" "Failure: 'warning.*' in place of a time"
}

figure=' -?[0-9][0-9,.]* \|'
if [[ ${MLC_CUDA_MPI:-} ]]; then
    lookups="($figure){6}" last_pair="stock UCX's hooks"
    filter=ob1 check "messages and start-up are measured" reports messages \
        "allreduce, us \|($figure){3}" "16 MiB from .cudaMallocAsync., us \|$figure  \|$figure" \
        "MPI_Init. first, us \|$figure  \|$figure" "MPI_Init., ms \|$figure  \|$figure"
    filter='^ucx/.*/(core/.*/(65536|73728)|host/.*/8)$' other=$build_dir \
        check "calls are timed beside hand-written code, stock and another build" reports calls \
        '^\| Case, worst first' "72 KiB strided, .cudaMalloc. \|($figure){3}" \
        "72 KiB indexed, .cudaMalloc. \|($figure){3}" "to self, 64 KiB, .cudaMalloc. \|($figure){3}" \
        "Allreduce., 8 bytes, host \|($figure){4}"
    filter='^ob1/.*/core/send/contiguous/.*(pool|vmm|managed)' check "each kind of memory is sent" \
        reports calls "16 MiB, VMM \|($figure){3}" "16 MiB, managed \|($figure){3}" \
        "16 MiB, new pool \|($figure){3}" "on the CPU \|$figure  \|$figure"
    filter='^ob1-no-cuda/.*/8$' check "a crash of stock is a result" reports calls \
        "8 bytes, .cudaMalloc. \| crashes \|($figure){2}"
    filter='^ucx/.*/families/.*/(8|8x16|800|1300|4096)$' check "each family is timed in C" \
        every_family_is_timed
    if [[ ${MLC_MPI4PY:-} ]]; then
        filter='^ucx/.*/mpi4py/.*/(8|8x16|800|1300|4096)$' \
            check "each family is timed through mpi4py" every_family_is_timed
    else
        skip "each family is timed through mpi4py" "needs MLC_MPI4PY"
    fi
    if [[ ${MLC_MVAPICH:-} ]]; then
        filter='^mvapich/.*/new-malloc/' check "stock's stale data is found" reports calls \
            "new .cudaMalloc. \| wrong data \|($figure){2}"
    else
        skip "stock's stale data is found" "needs MLC_MVAPICH"
    fi
    filter='^ucx/.*/growth/.*x100$' check "growth is measured" reports calls \
        "100 x 256 bytes, pool \|($figure){4}" "100 x 52 bytes odd, pool \|($figure){4}"
    filter='^ucx/.*/4/(.*/(8|16384|3000004)|in-place/.*/1048576|reduce.*)$' \
        check "each reduction is timed on four ranks" reports reductions \
        "Allreduce., 8 bytes, .cudaMalloc. \|($figure){3}" "in place, 1 MiB.* \|  \|($figure){2}" \
        "Iallreduce., 8 bytes.* \|  \|($figure){2}" "shifted.*$figure" "Reduce., 16 MiB.*$figure" \
        "scatter_block., 16 MiB.*$figure" "local., 16 MiB.*$figure" "4 ranks, 16 KiB \|($figure){2}"
    filter='^ucx/.*/4096(x|$)' check "each pattern and kind of the sweep is compared with stock" \
        reports sweep "no MPS \| 28 \|($figure){3}" "send/malloc/4096: stock over memlocus"
    filter='^ob1/.*/4$' check "a solver's step is measured" reports stencil \
        "4 ranks, .pml ob1. \|($figure){2}"
    filter=ob1 check "the halo job is measured" reports halo "4 ranks, .pml ob1. \|($figure){5}"
else
    lookups="($figure){4}  \|$figure" last_pair="memlocus, no handler"
    skip "messages and start-up are measured" "needs MLC_CUDA_MPI"
fi
if [[ -e $build_dir/contrib/bench/lookups ]]; then
    check "lookups are measured" reports lookups "device, 1,024 live \|$lookups" "frees \|$lookups"
else
    skip "lookups are measured" "needs Google Benchmark (libbenchmark-dev)"
fi
check "allocation pairs are measured" reports pairs "$last_pair \|$figure"
check "a contender that prints no time is stopped" a_contender_that_prints_no_time_is_stopped
check "the hooks' cost is measured" reports hooks "second context, 100,000 plain \|($figure){3}" \
    "100,000 from a pool \|($figure){3}" "64 threads \|($figure){3}" "^\| 8 threads \|($figure){3}"
check "pools are measured" reports pools "slab pool \|($figure){2}" "Trace 1 \|($figure){3}"
check "the footprint is measured" reports footprint "as allocated \|$figure"
check "an unknown benchmark is refused" expect_status 2 "$bench/run" --build "$build_dir" nothing
