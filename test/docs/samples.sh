# shellcheck shell=bash disable=SC2154
# Tries the samples of a page as a user would, on the simulated driver. Source it after suite.sh.

# shellcheck source=test/support/mpi.sh
. "$source_dir/test/support/mpi.sh"

programs=$scratch/programs
if [[ ${MLC_CUDA_MPI:-} ]]; then use_cuda_mpi; fi
unset UCX_MEM_BISTRO_GRACE_DURATION # `memlocus info` would show it

# ---- What the samples may use: an installed memlocus, a driver and an MPI ----

prefix=$scratch/prefix
export PATH=$prefix/bin:$PATH PKG_CONFIG_PATH=$prefix/lib/pkgconfig
export LIBRARY_PATH=$build_dir/test/sim/.libs LD_LIBRARY_PATH=$build_dir/test/sim/.libs

prepare_samples() {
    local name
    # `make install` would relink libraries that other suites are using.
    mkdir -p "$prefix"/{bin,lib/pkgconfig,lib/memlocus/ucx} "$programs"
    cp "$memlocus" "$build_dir/src/tools/memlocus-report" "$prefix/bin"
    cp -a "$build_dir"/src/{api,adapter}/.libs/libmemlocus*.so{,.*} "$prefix/lib"
    cp -a "$build_dir"/src/adapter/ucx/.libs/libucm_cuda.so* "$prefix/lib/memlocus/ucx"
    ln -s "$source_dir/src/include" "$prefix"
    for name in memlocus memlocus-mpi; do
        sed "s|^prefix=.*|prefix=$prefix|" "$build_dir/$name.pc" >"$PKG_CONFIG_PATH/$name.pc"
    done
    [[ ${MLC_CUDA_MPI:-} ]] || return 0

    cd "$programs" || return
    cp "$source_dir/contrib/examples/mpi_common.h" .
    cp "$source_dir/contrib/examples/mpi_async.c" app.c
    mpicc -g -o app app.c -lcuda
    mpicc -g -o solver "$source_dir/contrib/examples/mpi_halo.c" -lcuda
    mpicc -o pitched "$source_dir/contrib/examples/mpi_pitched.c" -lcuda
}

mpicc() { mpi_compile "$@"; }

# The real launcher, kept to this machine.
mpirun() {
    local options=() ranks
    local -x UCX_MEM_BISTRO_GRACE_DURATION=0 # or stock UCX waits after each of its patches
    [[ $1 == -n ]] && ranks=$2 && shift 2
    while [[ $1 == -x ]]; do options+=("$1" "$2") && shift 2; done
    launch --oversubscribe --bind-to none --mca pml ucx "${options[@]}" -- "$@" </dev/null
}

# ---- One function for each language ----

compiles() { "$@" -Wall -Wextra -Werror -fsyntax-only -I"$source_dir/src/include"; }
try_c() { compiles cc -std=c99 -pedantic -x c "$1"; }
try_cpp() { compiles c++ -std=c++17 -x c++ "$1"; }

# Without the toolkit there are no headers for these to include.
try_cuda() {
    local headers
    headers=$(configured CUDA_HOME)/include
    [[ ! -e $headers/cuda.h ]] ||
        compiles c++ -std=c++17 -isystem "$headers" -isystem "$headers/cccl" -x c++ "$1"
}

# shellcheck disable=SC1090
try_sh() { . "$1" >"$1.out"; }

# A command must succeed, unless the text shows what it prints.
try_console() {
    local command
    awk -v base="$1" '/^\$ / { name = sprintf("%s-%02d", base, ++count)
                               print substr($0, 3) >(name ".command"); printf "" >(name ".shown"); next }
                      { print >(name ".shown") }' "$1"
    for command in "$1"-*.command; do
        # shellcheck disable=SC1090
        (. "$command") >"$command.out" 2>&1 || [[ -s ${command%.*}.shown ]]
        python3 "$source_dir/test/docs/output.py" "${command%.*}.shown" "$command.out"
    done
}

try_ini() {
    local -x UCX_CONFIG_DIR=$1.d
    mkdir "$UCX_CONFIG_DIR" && cp "$1" "$UCX_CONFIG_DIR/ucx.conf"
    # A section may be for a CPU that memlocus cannot tell from this one.
    expect_equal "$(UCX_MEM_LOG_LEVEL=warn memlocus info 2>&1 >/dev/null | grep -v 'cannot tell')" ""
    expect_equal "$(memlocus info --json | jq -c .ucx_differences)" "[]"
    "$MLC_CUDA_MPI/bin/ucx_info" -c >"$1.ucx" 2>&1
    expect_no_match "$(<"$1.ucx")" ' UCX +(ERROR|WARN) '
}

# is_run_by SCRIPT SAMPLE
is_run_by() {
    local command
    while read -r command; do
        grep -qE "^[^#]*$command -- " "$source_dir/$1" || { echo "$1 does not run $command" && false; }
    done < <(sed 's/ *#.*//' "$2")
}

# try_page PAGE
# Its samples run in order, in one directory.
try_page() {
    local directory sample language option later
    directory=$(mktemp -d -p "$scratch")
    awk -v directory="$directory" '
        /^[ \t>]*(```|~~~)/ {
            if (file) { file = ""; next }
            file = sprintf("%s/%04d", directory, FNR)
            sub(/^[ \t>]*[`~]+/, ""); print >(file ".fence"); printf "" >(file ".sample"); next
        }
        file { print >(file ".sample") }' "$1"
    cp -r "$programs" "$directory/work"
    cd "$directory/work" || return
    later=("$directory"/*.sample)
    for sample in "${later[@]}"; do
        later=("${later[@]:1}")
        read -r language option <"${sample%.*}.fence"
        echo "${1##*/}, line $((10#$(basename "$sample" .sample)))"
        if [[ $option == file=* ]]; then
            install "$sample" "${option#*=}"
            grep -qF "${option#*=}" "${later[@]}" /dev/null || { echo "no later sample uses it" && false; }
            [[ $language != sh ]] || continue
        fi
        if [[ $option == run-by=* ]]; then
            is_run_by "${option#*=}" "$sample"
        elif [[ $(type -t "try_$language") == function && $language != page ]]; then
            "try_$language" "$sample"
        else
            echo "there is no way to try a sample marked '$language'" && false
        fi
    done
}
