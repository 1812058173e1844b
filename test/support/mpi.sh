# shellcheck shell=bash disable=SC2154
# For suites that start MPI programs; source it after suite.sh. Choose a stack, then build with
# mpi_compile and start with mpi_run. Everything stays on shared memory and loopback.
# job.sh adds the MPI test program.

export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_btl_tcp_if_include=lo OMPI_MCA_mtl=^ofi OMPI_MCA_coll=^ucc
export OMPI_MCA_mpi_yield_when_idle=1 # the ranks may have to share a core
export TMPDIR=$scratch

# pml ucx otherwise declines to run on a machine with no Mellanox adapter.
export OMPI_MCA_opal_common_ucx_tls=any OMPI_MCA_opal_common_ucx_devices=any
export UCX_TLS=self,sm

# Crashes are expected here: no backtraces.
export UCX_HANDLE_ERRORS=none OMPI_MCA_opal_signal=

# test/README.md says what each is.
# shellcheck disable=SC2034
stacks=(ucx ob1 ompi4 mvapich) stacks_without_cuda=(debian-ompi debian-mpich standard as-shipped)

# Set by the functions that choose a stack. Without $mpicc, the two lists of flags are used.
stack='' mpi_prefix='' mpi_libraries='' mpicc='' mpirun='' launcher_environment=()
mpi_compile_flags=() mpi_link_flags=()

# Each function named use_... prints what is missing and fails, or chooses its stack.

# The distribution's UCX and Open MPI, which know nothing of CUDA.
use_system_mpi() {
    mpirun=$(command -v mpirun.openmpi) mpicc=$(command -v mpicc.openmpi)
    stack=''
    export OMPI_MCA_btl=self,vader UCX_TLS=self,sm
    unset OMPI_MCA_opal_cuda_support UCX_MEM_BISTRO_GRACE_DURATION
    keep_launcher_on_loopback
    launcher_environment+=(OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_plm_rsh_agent=false
        PMIX_MCA_ptl_base_if_include=lo)
    [[ $mpirun && $mpicc ]] && return
    echo "needs Open MPI (openmpi-bin and libopenmpi-dev)"
    return 1
}

keep_launcher_on_loopback() {
    [[ -e $scratch/loopback_only.so ]] || gcc -shared -fPIC -o "$scratch/loopback_only.so" \
        "$source_dir/test/support/loopback_only.c" -ldl
    launcher_environment=("LD_PRELOAD=$scratch/loopback_only.so" "HWLOC_COMPONENTS=-gl,-opencl")
}

# link_with DIRECTORY LIBRARY
link_with() {
    mpi_libraries=$1
    mpi_link_flags=(-L"$1" -l"$2" "-Wl,-rpath,$1,--allow-shlib-undefined")
}

# use_prefix VARIABLE LAUNCHER WHAT
# The part that conda-forge's stacks have in common.
use_prefix() {
    local prefix=${!1:-}
    if [[ ! $prefix || ! -x $prefix/bin/$2 ]]; then
        echo "needs $1 to name a prefix with $3"
        return 1
    fi
    stack='' mpi_prefix=$prefix mpirun=$prefix/bin/$2 mpicc=''
    mpi_compile_flags=(-isystem "$prefix/include")
    link_with "$prefix/lib" mpi
    export UCX_TLS=self,sm,cuda_copy,cuda_ipc
    export UCX_MEM_BISTRO_GRACE_DURATION=0 # or stock UCX waits after each of its patches
    keep_launcher_on_loopback
}

# conda-forge's CUDA-aware UCX and Open MPI 5.
use_cuda_mpi() {
    use_prefix MLC_CUDA_MPI mpirun "CUDA-aware UCX and Open MPI" || return
    mpicc=$mpi_prefix/bin/mpicc
    export OMPI_MCA_opal_cuda_support=1 OMPI_MCA_btl=self,sm
    launcher_environment+=(PMIX_MCA_pif=posix_ipv4 PRTE_MCA_prte_if_include=lo
        PMIX_MCA_ptl_base_if_include=lo PRTE_MCA_plm_ssh_agent=false)
}

# conda-forge's Open MPI 4.1, whose prefix may have been moved.
use_ompi4() {
    use_prefix MLC_OMPI4 mpirun "Open MPI 4.1" || return
    export OMPI_MCA_opal_cuda_support=1 OMPI_MCA_btl=self,vader,smcuda
    unset OMPI_MCA_btl_vader_single_copy_mechanism # containers often set none, which drops vader
    launcher_environment+=("OPAL_PREFIX=$mpi_prefix" "PMIX_INSTALL_PREFIX=$mpi_prefix"
        OMPI_MCA_plm=isolated OMPI_MCA_if=posix_ipv4 OMPI_MCA_oob_tcp_if_include=lo
        PMIX_MCA_ptl_tcp_if_include=lo)
}

# Prints those that the build's programs use, each followed by a colon.
sanitizer_runtimes() { ldd "$memlocus" | awk '$1 ~ /^lib(a|t|ub)san\./ { printf "%s:", $3 }'; }

mpich_on_loopback=(MPIR_CVAR_CH4_NETMOD=ucx FI_PROVIDER=tcp FI_TCP_IFACE=lo)

# conda-forge's MVAPICH.
use_mvapich() {
    use_prefix MLC_MVAPICH mpiexec.hydra "CUDA-aware MVAPICH" || return
    launcher_environment+=("${mpich_on_loopback[@]}" MVP_CH4_NETMOD=ucx)
    # Hydra is linked with the driver, and a sanitized simulation needs the sanitizer's runtime.
    launcher_environment[0]=LD_PRELOAD=$(sanitizer_runtimes)$scratch/loopback_only.so
    unset UCX_MEM_BISTRO_GRACE_DURATION # its UCX is older, and would warn
    link_with "$scratch/mvapich-libraries" mpi
    [[ ! -d $mpi_libraries ]] || return 0
    # It looks beside itself first, for the runtime and for "libcuda.so", so it is run from links.
    mkdir "$mpi_libraries" && ln -s "$mpi_prefix"/lib/* "$mpi_libraries"
    ln -sf "$(ldd "$mpi_prefix/lib/libmpi.so" | awk '$1 == "libcuda.so.1" { print $3 }')" \
        "$mpi_libraries/libcuda.so"
    local name
    on_gpu || for name in libcudart.so libcudart.so.12; do
        ln -sf "$build_dir/test/sim/.libs/libcudart.so.12" "$mpi_libraries/$name"
    done
}

# The distribution's MPICH.
use_system_mpich() {
    stack='' mpirun=$(command -v mpiexec.mpich) mpicc=$(command -v mpicc.mpich)
    export UCX_TLS=self,sm
    unset UCX_MEM_BISTRO_GRACE_DURATION
    keep_launcher_on_loopback
    launcher_environment+=("${mpich_on_loopback[@]}")
    [[ $mpirun && $mpicc ]] && return
    echo "needs MPICH (mpich and libmpich-dev)"
    return 1
}

# conda-forge's MPICH 5, through the library of the standard ABI.
use_standard_abi() {
    use_prefix MLC_MPI_ABI mpiexec.hydra "an MPICH that has the standard ABI" || return
    mpi_compile_flags+=(-DMPI_ABI)
    link_with "$mpi_prefix/lib" mpi_abi
    export UCX_TLS=self,sm
    launcher_environment+=("${mpich_on_loopback[@]}")
}

# use_stack NAME
# One of $stacks or $stacks_without_cuda.
use_stack() {
    if on_gpu; then LD_LIBRARY_PATH+=:${CUDA_HOME:-/usr/local/cuda}/lib64; fi # for UCX's modules
    case $1 in
        ucx | ob1) use_cuda_mpi ;;
        ompi4 | mvapich) "use_$1" ;;
        debian-ompi) use_system_mpi ;;
        debian-mpich) use_system_mpich ;;
        standard) use_standard_abi ;;
        as-shipped) use_cuda_mpi && unset OMPI_MCA_opal_cuda_support ;;
        *) echo "there is no stack $1" && false ;;
    esac && stack=$1
}

# A GPU host's mpi4py is built for no MPI in particular, and would find the system's.
show_stack_to_mpi4py() { if on_gpu; then LD_LIBRARY_PATH+=:$mpi_libraries; fi; }

# Whether the chosen stack takes GPU memory by itself.
has_cuda() { [[ " ${stacks[*]} " == *" $stack "* ]]; }

# mpi_cc ARGUMENT...
# The build's compiler and flags, which may name a sanitizer, with the stack's headers.
mpi_cc() {
    local compiler flags
    compiler=$(configured CC)
    read -ra flags <<<"$(configured CFLAGS) $(configured LDFLAGS)"
    if [[ $mpicc ]]; then
        OMPI_CC=${compiler:-gcc} MPICH_CC=${compiler:-gcc} "$mpicc" -O1 "${flags[@]}" "$@"
    else
        # shellcheck disable=SC2086 # it may hold several words
        ${compiler:-gcc} -O1 "${flags[@]}" "${mpi_compile_flags[@]}" "$@"
    fi
}

# mpi_compile ARGUMENT...
# Compiles and links against the stack.
mpi_compile() {
    if [[ $mpicc ]]; then mpi_cc "$@"; else mpi_cc "$@" "${mpi_link_flags[@]}"; fi
}

# launch OPTION... -- [VARIABLE=VALUE...] COMMAND...
# $ranks ranks, or two, which do not inherit the launcher's preload. They share the memory of the
# simulated devices with each other, and with no other job. They take no turns on those, unless
# MLC_SIM_MPS is 0.
launch() {
    local options=()
    while [[ $1 != -- ]]; do options+=("$1") && shift; done
    timeout --foreground --kill-after=5 120 env "${launcher_environment[@]}" \
        "MLC_SIM_JOB=$(mktemp -d)" "MLC_SIM_MPS=${MLC_SIM_MPS:-1}" "$mpirun" -n "${ranks:-2}" "${options[@]}" \
        env -u LD_PRELOAD "${@:2}"
}

# mpi_run PML [VARIABLE=VALUE...] COMMAND...
mpi_run() {
    local -x OMPI_MCA_btl=$OMPI_MCA_btl
    # Only ob1 has a use for smcuda, which keeps CUDA handles that a reset would invalidate.
    [[ $1 != ob1 || ! ${OMPI_MCA_opal_cuda_support:-} ]] ||
        OMPI_MCA_btl=${OMPI_MCA_btl/%,sm/,sm,smcuda}
    launch --oversubscribe --bind-to none --mca pml "$1" -- "${@:2}"
}

# stack_run [VARIABLE=VALUE...] COMMAND...
# Runs a job on the stack that use_stack chose, or else on Open MPI with $pml or ob1.
stack_run() {
    case $stack in
        ucx | ob1) mpi_run "$stack" "$@" ;;
        as-shipped) mpi_run ucx "$@" ;;
        ompi4 | debian-ompi) mpi_run ob1 "$@" ;;
        mvapich | debian-mpich | standard)
            # Hydra puts each rank in a session of its own, and may exit with a rank still spinning.
            launch -launcher fork -hosts 127.0.0.1 -localhost 127.0.0.1 -- \
                setpriv --pdeathsig KILL env "$@"
            ;;
        *) mpi_run "${pml:-ob1}" "$@" ;;
    esac
}

static_runtime() {
    local directory=$build_dir/test/sim/.libs
    if on_gpu; then directory=${CUDA_HOME:-/usr/local/cuda}/lib64; fi
    echo "$directory/libcudart_static.a"
}

# build_with_static_runtime OUTPUT ARGUMENT...
# The simulated libcuda only lends its names: LD_LIBRARY_PATH chooses the driver that runs.
build_with_static_runtime() {
    local headers=$source_dir/test/sim
    if on_gpu; then headers=${CUDA_HOME:-/usr/local/cuda}/include; fi
    mpi_compile -o "$@" -I"$headers" "$(static_runtime)" "$build_dir/test/sim/.libs/libcuda.so.1" \
        -Wl,--allow-shlib-undefined -lstdc++ -ldl -lrt -pthread
}

# succeeds PML COMMAND...
# Runs a job, and leaves what it printed in $output.
succeeds() {
    output=$(mpi_run "$@" 2>&1) && [[ $1 != ucx || $output != *"UCX lacks its CUDA"* ]] && return
    echo "the job failed:"
    tail -n 30 <<<"$output"
    return 1
}

# expect_crash COMMAND...
# The job ends by itself, and badly. Hydra may lose all that its ranks printed, and its own report.
expect_crash() {
    local status=0
    "$@" || status=$?
    ((status != 0 && status != 124)) || { echo "the job ended with status $status" && return 1; }
}

# expect_delivered WAY
expect_delivered() { expect_match "$output" "^delivered $1(,|$)"; }

# expect_logged EXTENDED_REGEX
# For a job that ran with UCX_MEM_LOG_LEVEL=info.
expect_logged() { expect_match "$(grep -a memlocus <<<"$output")" "$1"; }
