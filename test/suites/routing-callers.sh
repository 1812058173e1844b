#!/usr/bin/env bash
# Routing serves every language, however the MPI and memlocus are loaded, and beside other tools.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
# shellcheck source=test/support/routing.sh
. "$source_dir/test/support/routing.sh"

callers=$source_dir/test/mpi/callers
adapter=$build_dir/src/adapter/.libs/libmemlocus-mpi.so
debug=UCX_MEM_LOG_LEVEL=debug

# hops COMMAND...
hops() {
    passes "$debug" "$@" actions:strided,allreduce
    expect_logged 'mpi: MPI_Allreduce: host hop'
}

linked() {
    build_job linked -Wl,--no-as-needed "$adapter"
    hops ./linked
}

opened() {
    gcc -fPIE -pie -o opener "$source_dir/test/adapter/loading/opener.c" -ldl
    hops "${ours[@]}" ./opener local:./libjob.so main
}

# tool_sees_each_call_once LD_PRELOAD
tool_sees_each_call_once() {
    mpi_compile -shared -fPIC -o tool.so "$callers/tool.c"
    passes "LD_PRELOAD=$(sanitizer_runtimes)$1" ./job watched:async
    expect_equal "$(sed -n 's/^tool: //p' <<<"$output")" "Type_commit
Irecv in, 1 x 399996
Send out, 1 x 399996
Wait
Sendrecv out, 1 x 399996
Allreduce out, 100000 x 4
Type_free"
}

# The bindings that each stack has for this gfortran. The standard ABI has none of its own.
declare -A bindings=([mvapich]="MPIF_H USE_MPI" [standard]="")

# in_fortran BINDING
in_fortran() {
    local compiler=(gfortran -I"$mpi_prefix"/{include,lib}) libraries=("${mpi_link_flags[@]}")
    case $stack in
        debian-*) compiler=("${mpicc/mpicc/mpifort}") libraries=() ;;
        mvapich) libraries+=(-lmpifort) ;;
        *) libraries+=(-lmpi_mpifh -lmpi_usempi_ignore_tkr -lmpi_usempif08) ;;
    esac
    "${compiler[@]}" -w -fallow-argument-mismatch "-D$1" -o fortran "$callers/bindings.F90" \
        "$PWD/libjob.so" "${libraries[@]}"
    passes "$debug" "${ours[@]}" ./fortran
    expect_logged 'mpi: MPI_Irecv(_c)?: (device|host) hop'
}

# in_python PYTHON LIBRARY CALL
in_python() {
    local way=device
    has_cuda || way='(device|host)'
    [[ ! -d ${1%/bin/*}/conda-meta ]] || export CONDA_PREFIX=${1%/bin/*} # for CuPy
    show_stack_to_mpi4py
    passes "$debug" "PYTHONPATH=$source_dir/test/python" PYTHONDONTWRITEBYTECODE=1 \
        "${ours[@]}" "$1" "$callers/arrays.py" "$2"
    expect_logged "mpi: MPI_$3: $way hop"
}

beside_nccl() {
    show_stack_to_mpi4py
    passes "$debug" "${ours[@]}" python3 -B "$callers/with_nccl.py"
    expect_logged 'mpi: MPI_Allreduce: one pass'
}

test_python() {
    local library name="$stack: CuPy's arrays hop through mpi4py"
    if on_gpu; then
        for library in cupy-async torch-expandable; do
            check "$stack: $library hops through mpi4py" in_python python3 $library Send
        done
    elif [[ ${MLC_MPI4PY:-} ]]; then
        check "$name" in_python "$MLC_MPI4PY" cupy Isend
    else
        skip "$name" "needs MLC_MPI4PY to name a Python with mpi4py and CuPy"
    fi
}

test_stack() {
    local binding
    [[ $stack != ucx && $stack != ob1 && $stack != as-shipped ]] || test_python
    if [[ $stack == ucx || $stack == ob1 ]] && on_gpu; then
        check "$stack: NCCL works in the same process" beside_nccl
    elif [[ $stack == ucx ]]; then
        skip "NCCL works in the same process" "needs a GPU"
    fi
    # The rest is the same for each transport of one MPI.
    [[ $stack != ob1 && $stack != as-shipped ]] || return 0
    check "$stack: a tool before memlocus sees each call once, as it was made" \
        tool_sees_each_call_once "$PWD/tool.so:$adapter"
    check "$stack: so does a tool after memlocus" tool_sees_each_call_once "$adapter:$PWD/tool.so"
    on_gpu && return
    check "$stack: the job builds as a library" build_job libjob.so -shared
    check "$stack: buffers hop when memlocus is linked" linked
    check "$stack: buffers hop when the MPI is opened by dlopen" opened
    for binding in ${bindings[$stack]-MPIF_H USE_MPI USE_MPI_F08}; do
        check "$stack: buffers hop from Fortran: $binding" in_fortran "$binding"
    done
}

no_mpi_symbols() {
    local script='import ctypes, sys; print(*(n for n in sys.argv[1:] if hasattr(ctypes.CDLL(None), n)))'
    expect_equal "$("${ours[@]}" python3 -c "$script" mlc_init {P,}MPI_{Init,Send,Wait,Abort})" mlc_init
}

check "a process without an MPI finds none of its symbols" no_mpi_symbols
on_each_stack test_stack
