# shellcheck shell=bash
# Shared by contrib/quickstart, contrib/run-tests and .ci/run: gets the tools, and builds.
#
#     MLC_BUILD_DIR   where to build (default: build, in the source tree)
#     MLC_CUDA_MPI    the prefix of a CUDA-aware UCX and Open MPI. If unset, conda-forge's are
#                     installed where possible; if empty, only the system's MPI is used.
#     MLC_OLDER_UCX   prefixes of older UCX versions with CUDA modules, separated by colons
#     MLC_MPI4PY      a Python with CuPy and Numba, whose mpi4py uses that Open MPI
#     MLC_OMPI4       the prefix of a CUDA-aware Open MPI 4.1
#     MLC_MVAPICH     the prefix of a CUDA-aware MVAPICH
#     MLC_MPI_ABI     the prefix of an MPICH with the standard ABI, and without CUDA
#                     These five are for the tests, and are installed likewise if unset.
set -euo pipefail

source_dir=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build_dir=$(realpath -m "${MLC_BUILD_DIR:-$source_dir/build}")
cache_dir=${XDG_CACHE_HOME:-${HOME:-$build_dir}/.cache}/memlocus

say() { printf '\n== %s\n' "$*"; }
die() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
    exit 1
}
have() { command -v "$1" >/dev/null; }

# Whether a need, written COMMAND, /PATH, <HEADER> or a library's soname, is met.
is_met() {
    if [[ $1 == \<* ]]; then
        # shellcheck disable=SC2086 # these hold several words
        ${CXX:-g++} ${CPPFLAGS:-} -E -x c++ - <<<"#include $1" &>/dev/null
    elif [[ $1 == lib*.so.* ]]; then
        [[ $(PATH=$PATH:/sbin ldconfig -p) == *"$1 "* ]]
    elif [[ $1 == /* ]]; then
        [[ -e $1 ]]
    else
        have "$1"
    fi
}

# require NEED=PACKAGE...
# Installs the Debian package of each need that is not met, or names them and fails.
require() {
    local entry missing=() as_root=()
    for entry; do is_met "${entry%=*}" || missing+=("${entry#*=}"); done
    ((${#missing[@]})) || return 0

    have apt-get || die "please install what Debian calls: ${missing[*]}"
    if ((EUID != 0)); then
        sudo -n true 2>/dev/null || die "please run: sudo apt-get install ${missing[*]}"
        as_root=(sudo -n)
    fi
    say "Installing ${missing[*]}"
    local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq)
    "${apt[@]}" update </dev/null || true # one dead source need not matter
    "${apt[@]}" install -y --no-install-recommends "${missing[@]}" </dev/null >/dev/null ||
        die "could not install: ${missing[*]}"
}

tool_needs=(
    "g++=g++" make=make autoreconf=autoconf automake=automake libtoolize=libtool
    pkg-config=pkg-config
)
library_needs=("${tool_needs[@]}")
[[ $(uname -m) != x86_64 ]] || library_needs+=("<Zydis/Zydis.h>=libzydis-dev")
report_needs=("<elfutils/libdwfl.h>=libdw-dev" "<simdjson.h>=libsimdjson-dev")
kernel_needs=()
PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin have nvcc || kernel_needs=(clang=clang)
# What building, and running an MPI program, need. With no remote host, ssh is not among it.
# shellcheck disable=SC2034 # for the scripts that source this
build_needs=(
    "${library_needs[@]}" "${kernel_needs[@]}" "${report_needs[@]}"
    mpicc=libopenmpi-dev mpirun=openmpi-bin
)
# shellcheck disable=SC2034 # for the scripts that source this
test_needs=(
    "<gtest/gtest.h>=libgtest-dev" "<ucp/api/ucp.h>=libucx-dev" ucx_info=ucx-utils jq=jq
    "<benchmark/benchmark.h>=libbenchmark-dev" python3=python3 gfortran=gfortran spin=spin
    libjemalloc.so.2=libjemalloc2 abidw=abigail-tools clang=clang
    /usr/share/bash-completion/bash_completion=bash-completion
    # Debian ranks Open MPI above MPICH, so plain mpicc and mpirun stay Open MPI's.
    mpiexec.mpich=mpich "<mpich/mpi_proto.h>=libmpich-dev"
)

# Only CI installs these: on a machine with systemd, Debian would start them as services.
# shellcheck disable=SC2034 # for the scripts that source this
cluster_needs=(
    /usr/sbin/slurmctld=slurmctld /usr/sbin/slurmd=slurmd srun=slurm-client /usr/sbin/munged=munge
    ip=iproute2 pgrep=procps
)

# conda_prefix NAME PACKAGE...
# Prints the prefix of a cached environment of conda-forge's packages, and creates it if need be.
conda_prefix() {
    local prefix=$cache_dir/$1 tool
    if [[ ! -e $prefix/.complete ]]; then
        tool=$(type -P micromamba "${MAMBA_EXE:-mamba}" "${CONDA_EXE:-conda}" | head -n 1) || true
        [[ -n $tool ]] || return 1
        say "Installing ${*:2} from conda-forge into $prefix" >&2
        rm -rf "$prefix"
        "$tool" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
            "${@:2}" </dev/null >&2 || return 1
        touch "$prefix/.complete"
    fi
    echo "$prefix"
}

cuda_mpi_packages=(ucx=1.22.0 openmpi=5.0.11)

# Exports MLC_CUDA_MPI, which is empty if there is no such MPI to be had.
find_cuda_mpi() {
    if [[ ! -v MLC_CUDA_MPI ]]; then
        MLC_CUDA_MPI=$(conda_prefix ucx-1.22.0-openmpi-5.0.11 "${cuda_mpi_packages[@]}") ||
            say "Going on without a CUDA-aware MPI: that takes micromamba or conda, and conda-forge"
    fi
    [[ -z $MLC_CUDA_MPI || -x $MLC_CUDA_MPI/bin/mpirun ]] ||
        die "MLC_CUDA_MPI is $MLC_CUDA_MPI, which has no bin/mpirun"
    export MLC_CUDA_MPI
}

# Exports MLC_OLDER_UCX, MLC_MPI4PY, MLC_OMPI4, MLC_MVAPICH and MLC_MPI_ABI, each empty if it cannot
# be had. Call find_cuda_mpi first.
find_adapter_test_stacks() {
    local version prefix
    if [[ $MLC_CUDA_MPI && ! -v MLC_OLDER_UCX ]]; then
        # Between them they have every older layout. Their dependencies serve only InfiniBand.
        for version in 1.15.0 1.16.0 1.18.1 1.20.1; do
            prefix=$(conda_prefix "ucx-$version" --no-deps "ucx=$version") || continue
            MLC_OLDER_UCX+=${MLC_OLDER_UCX:+:}$prefix
        done
    fi
    if [[ $MLC_CUDA_MPI && ! -v MLC_MPI4PY ]] &&
        prefix=$(conda_prefix mpi4py-cupy-14.0.1-numba-0.65.1 \
            mpi4py cupy-core=14.0.1 numba=0.65.1 "${cuda_mpi_packages[@]}"); then
        MLC_MPI4PY=$prefix/bin/python
    fi
    if [[ $MLC_CUDA_MPI && ! -v MLC_OMPI4 ]]; then
        MLC_OMPI4=$(conda_prefix openmpi-4.1.6 'openmpi=4.1.6=hc5af2df_101') || true
    fi
    if [[ $MLC_CUDA_MPI && ! -v MLC_MVAPICH ]]; then
        MLC_MVAPICH=$(conda_prefix mvapich-4.1 'mvapich=4.1=shs_cuda_h2427944_3') || true
    fi
    if [[ $MLC_CUDA_MPI && ! -v MLC_MPI_ABI ]]; then
        MLC_MPI_ABI=$(conda_prefix mpich-5.0.1 mpich=5.0.1) || true
    fi
    export MLC_OLDER_UCX=${MLC_OLDER_UCX:-} MLC_MPI4PY=${MLC_MPI4PY:-}
    export MLC_OMPI4=${MLC_OMPI4:-} MLC_MVAPICH=${MLC_MVAPICH:-} MLC_MPI_ABI=${MLC_MPI_ABI:-}
}

# Exports MLC_MODULE_TOOLS: the scripts that define `module` in bash, separated by colons. Unless it
# is set, they are conda-forge's Environment Modules and Lmod; Debian's exclude each other.
find_module_tools() {
    local modules lmod
    require man=man-db
    [[ ! -v MLC_MODULE_TOOLS ]] || return 0
    if ! modules=$(conda_prefix environment-modules environment-modules) ||
        ! lmod=$(conda_prefix lmod lmod); then
        die "Environment Modules and Lmod are needed: install micromamba, or set MLC_MODULE_TOOLS"
    fi
    export MLC_MODULE_TOOLS=$modules/init/bash:$lmod/lmod/lmod/init/bash
}

# configure [OPTION...]
# Always afresh, since packages may have come since the last time.
configure() {
    [[ $source_dir$build_dir != *[[:space:]]* ]] ||
        die "autotools cannot build in a path with spaces: $source_dir, $build_dir"
    say "Configuring in $build_dir"
    [[ -x $source_dir/configure ]] || "$source_dir/autogen.sh" 2>&1 | sed '/installing\|copying\|putting/d'
    mkdir -p "$build_dir"
    (cd "$build_dir" && "$source_dir/configure" --quiet "$@")
}

# build TARGET...
build() {
    say "Building"
    make -C "$build_dir" --no-print-directory -j"$(nproc)" "$@"
}
