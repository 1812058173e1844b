#!/usr/bin/env bash
# CuPy, Numba and PyTorch on the pool of memlocus.use_pool.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
# shellcheck source=test/support/modes.sh
. "$source_dir/test/support/modes.sh"
# shellcheck source=test/support/mpi.sh
. "$source_dir/test/support/mpi.sh"
# shellcheck source=test/support/python.sh
. "$source_dir/test/support/python.sh"

use_python_package >missing || { skip "frameworks on the pool" "$(<missing)" && exit; }
python=${MLC_MPI4PY:-python3}
[[ ! -d ${python%/bin/*}/conda-meta ]] || export CONDA_PREFIX=${python%/bin/*} # for CuPy
export CUBLAS_WORKSPACE_CONFIG=:4096:8 # makes cuBLAS repeat its results
on_gpu || export NUMBA_CUDA_DRIVER=$build_dir/test/sim/.libs/libcuda.so.1

computes_the_same() {
    local on_pool
    "$python" "$python_tests/job.py" own "$1" >"$scratch/own" &
    on_pool=$("$python" "$python_tests/job.py" pool "$1")
    wait $!
    expect_match "$on_pool" '^digest [0-9a-f]{64}$'
    expect_equal "$on_pool" "$(<"$scratch/own")"
}

# sends_zero_copy MODULE STACK
sends_zero_copy() {
    cd "$scratch"
    use_stack "$2"
    show_stack_to_mpi4py
    stack_run "$memlocus" run --no-zero-copy --report=json --report-dir=reports -- \
        "$python" "$python_tests/job.py" send "$1"
    "$python" "$python_tests/job.py" judge reports/*.json
}

# framework NAME MODULE CLASS
framework() {
    local stack name
    if ! has_module "$python" "$2"; then
        # PyTorch is too large to install for every run of the tests.
        [[ $2 == torch ]] && name="a GPU host, and " || name=''
        skip "$1 on the pool" "needs ${name}MLC_MPI4PY to name a Python with $1"
        return
    fi
    in_background python_test "$1" "$python" "pool_test.$3"
    in_background python_test "$1" "$python" "pool_test.Late$3"

    name="$1 computes the same on the pool as on its own allocator"
    if on_gpu; then
        in_background check "$name" computes_the_same "$2"
    else
        skip "$name" "needs a GPU"
    fi

    for stack in ucx ob1; do
        name="$1 sends zero-copy through mpi4py, under $stack"
        if (use_stack "$stack" >missing) && has_module "$python" mpi4py; then
            in_background check "$name" sends_zero_copy "$2" "$stack"
        else
            skip "$name" "needs MLC_CUDA_MPI, and its mpi4py in MLC_MPI4PY"
        fi
    done
}

manuals_job_runs() {
    use_stack ucx
    show_stack_to_mpi4py
    stack_run "$memlocus" run -- "$python" "$python_tests/manual_test.py"
}
if has_module "$python" cupy && has_module "$python" mpi4py && (use_stack ucx >missing); then
    in_background python_test manual "$python" manual_test
    in_background check "manual: the job runs on two ranks" manuals_job_runs
else
    skip "the manual's Python samples" "needs MLC_CUDA_MPI, and mpi4py and CuPy in MLC_MPI4PY"
fi

framework CuPy cupy CuPy
framework Numba numba Numba
framework PyTorch torch Torch
wait
