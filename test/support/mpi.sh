# shellcheck shell=bash disable=SC2154
# For suites that start MPI programs; source it after suite.sh. Choose a stack, then build with
# mpi_compile and start with mpi_run. Everything stays on shared memory and loopback.

export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_btl_tcp_if_include=lo OMPI_MCA_mtl=^ofi OMPI_MCA_coll=^ucc
export OMPI_MCA_mpi_yield_when_idle=1 # the ranks may have to share a core
export TMPDIR=$scratch

# pml ucx otherwise declines to run on a machine with no Mellanox adapter.
export OMPI_MCA_opal_common_ucx_tls=any OMPI_MCA_opal_common_ucx_devices=any
export UCX_TLS=self,sm

# Crashes are expected here: no backtraces.
export UCX_HANDLE_ERRORS=none OMPI_MCA_opal_signal=

# Set by use_system_mpi or use_cuda_mpi.
mpicc='' mpirun='' launcher_environment=()

# Each of the next two prints what is missing and fails, or chooses its stack.

# The distribution's UCX and Open MPI, which know nothing of CUDA.
use_system_mpi() {
    mpirun=$(command -v mpirun.openmpi) mpicc=$(command -v mpicc.openmpi)
    export OMPI_MCA_btl=self,vader
    launcher_environment=(OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_plm_rsh_agent=false
        PMIX_MCA_ptl_base_if_include=lo)
    [[ $mpirun && $mpicc ]] && return
    echo "needs Open MPI (openmpi-bin and libopenmpi-dev)"
    return 1
}

# conda-forge's CUDA-aware UCX and Open MPI 5, in the prefix that MLC_CUDA_MPI names.
use_cuda_mpi() {
    local prefix=${MLC_CUDA_MPI:-}
    if [[ ! $prefix || ! -x $prefix/bin/mpirun ]]; then
        echo "needs MLC_CUDA_MPI to name a prefix with CUDA-aware UCX and Open MPI"
        return 1
    fi
    mpirun=$prefix/bin/mpirun mpicc=$prefix/bin/mpicc
    export OMPI_MCA_opal_cuda_support=1 OMPI_MCA_btl=self,sm
    export UCX_MEM_BISTRO_GRACE_DURATION=0 # or stock UCX waits after each of its patches
    export UCX_TLS=self,sm,cuda_copy
    if on_gpu; then UCX_TLS+=,cuda_ipc; fi

    gcc -shared -fPIC -o "$scratch/loopback_only.so" "$source_dir/test/adapter/mpi/loopback_only.c" -ldl
    launcher_environment=("LD_PRELOAD=$scratch/loopback_only.so" PMIX_MCA_pif=posix_ipv4
        PRTE_MCA_prte_if_include=lo PMIX_MCA_ptl_base_if_include=lo PRTE_MCA_plm_ssh_agent=false)
}

# mpi_compile ARGUMENT...
# The stack's mpicc, with the build's compiler and flags, which may name a sanitizer.
mpi_compile() {
    local compiler flags
    compiler=$(configured CC)
    read -ra flags <<<"$(configured CFLAGS) $(configured LDFLAGS)"
    OMPI_CC=${compiler:-gcc} "$mpicc" "${flags[@]}" "$@"
}

# mpi_run PML COMMAND...
# $ranks ranks, or two, which do not inherit the launcher's preload.
mpi_run() {
    local -x OMPI_MCA_btl=$OMPI_MCA_btl
    # Only ob1 has a use for smcuda, which keeps CUDA handles that a reset would invalidate.
    [[ $1 != ob1 || ! ${OMPI_MCA_opal_cuda_support:-} ]] ||
        OMPI_MCA_btl=${OMPI_MCA_btl/%,sm/,sm,smcuda}
    timeout --foreground --kill-after=5 120 env "${launcher_environment[@]}" \
        "$mpirun" -n "${ranks:-2}" --oversubscribe --bind-to none --mca pml "$1" \
        env -u LD_PRELOAD "${@:2}"
}

# build_job OUTPUT LINKAGE ARGUMENT...
# Joins the test program's MPI half to its CUDA half, which has a shared or a static runtime.
# choose_runtime comes first.
build_job() {
    local libraries=$build_dir/test/adapter/mpi/.libs
    mpi_compile -o "$1" "$source_dir/test/adapter/mpi/messenger.c" "${@:3}" \
        -L"$libraries" -Wl,-rpath,"$libraries" "-l${runtime}_$2"
}

# succeeds PML COMMAND...
# Runs a job, and leaves what it printed in $output.
succeeds() {
    output=$(mpi_run "$@" 2>&1) && [[ $1 != ucx || $output != *"UCX lacks its CUDA"* ]] && return
    echo "the job failed:"
    tail -n 30 <<<"$output"
    return 1
}

# expect_delivered WAY
expect_delivered() { expect_match "$output" "^delivered $1(,|$)"; }

# expect_logged EXTENDED_REGEX
# For a job that ran with UCX_MEM_LOG_LEVEL=info.
expect_logged() { expect_match "$(grep -a memlocus <<<"$output")" "$1"; }
