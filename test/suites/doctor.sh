#!/usr/bin/env bash
# `memlocus doctor`, on each installed MPI. No job is started.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
not_on_gpu
unset "${!OMPI_@}" "${!OPAL_@}" "${!MPIR_@}" "${!MVP_@}"

# examine STATUS [VARIABLE=VALUE...] [PROGRAM]
# Leaves the JSON in $json, without the note that every MPI gets here.
examine() {
    local status=$1 variables=()
    shift
    while [[ ${1:-} == *=* ]]; do variables+=("$1") && shift; done
    json=$(expect_status "$status" env "${variables[@]}" "$memlocus" doctor --json "$@") ||
        { echo "$json" && false; }
    json=$(jq 'del(.notes[] | select(.code == "shared-gpu"))' <<<"$json")
}

# expect JQ_FILTER VALUE
expect() { expect_equal "$(jq -r "[$1] | map(tostring) | join(\" \")" <<<"$json")" "$2"; }

# With the cures that are exports, nothing is left to find.
expect_cured() {
    local cures
    mapfile -t cures < <(jq -r '.problems[].cure | ltrimstr("export ")' <<<"$json")
    examine 0 "${@:1:$#-1}" "${cures[@]}" "${!#}"
    expect '.mpi.cuda, .mpi.ipc' "true true"
}

# A program that leaves a mark if any of its code runs.
cat >marks.c <<'EOF'
#include <stdio.h>
__attribute__((constructor)) static void mark(void) { fclose(fopen("ran", "w")); }
int main(void) { return 0; }
EOF
gcc -c marks.c

# link_with OUTPUT LIBRARY_DIRECTORY
link_with() {
    gcc -o "$1" marks.o -Wl,--no-as-needed,--allow-shlib-undefined -L"$2" -lmpi -Wl,-rpath,"$2" 2>&1
}

# ---- No MPI ----

mistakes() {
    expect_status 127 "$memlocus" doctor ./absent >out 2>err
    expect_equal "$(<out)" ""
    expect_match "$(<err)" "cannot find .*'./absent'"
    expect_status 2 "$memlocus" doctor --yaml
    expect_status 2 "$memlocus" doctor true false
}
check "a missing program and a wrong command line have their own statuses" mistakes

without_mpi() {
    gcc -o plain marks.o
    gcc -static -o static marks.o
    printf '#!/bin/sh\n: >ran\n' >script
    head -c 2000 plain >torn
    chmod +x script torn
    for program in plain static script torn; do
        examine 1 PATH=/absent "./$program"
        expect '.mpi, .problems[].code, .notes[0].code' "null no-mpi mpi-not-linked"
    done
    [[ ! -e ran ]]
}
check "a program without MPI is said to have none, and is not run" without_mpi

missing_library() {
    gcc -shared -Wl,-soname,libmpi.so.999 -o libmpi.so -x c /dev/null
    link_with orphan "$scratch"
    rm libmpi.so
    examine 1 ./orphan
    expect '.mpi, .problems[].summary' "null ./orphan cannot be loaded without libmpi.so.999."
}
check "a library that the loader cannot find is named" missing_library

# ---- The distribution's Open MPI ----

system_mpi() {
    OMPI_CC=gcc mpicc.openmpi -o system marks.o -Wl,--no-as-needed
    examine 0 ./system
    expect '.mpi | .name, .version, .cuda, .ipc' \
        "Open MPI $(ompi_info --parsable | sed -n 's/^ompi:version:full://p') false false"
    expect '.ucx.cuda, .adapters[].in_effect' "false true false false"
    expect '.notes[] | select(.code == "mpi-without-cuda") | .summary | test("through the host")' true
    expect '[.ways[] | .plain, .pool, .strided] | unique[]' "host hop"
    examine 1 PATH=/usr/bin OMPI_MCA_opal_cuda_support=1 OMPI_MCA_pml=ucx
    expect '.found_by, .problems[].code, .notes[].code' \
        "the launcher on PATH mpi-aborts mpi-without-cuda ucx-without-cuda"
    examine 1 MEMLOCUS_ZERO_COPY=no OMPI_MCA_pml=ob1 ./system
    expect '.adapters.routing.in_effect, .ways, (.problems[] | .code, (.summary | test("crash")))' \
        "false {} mpi-without-cuda true"
}
if command -v mpicc.openmpi >/dev/null; then
    check "an MPI without CUDA is a problem only if routing is off" system_mpi
else
    skip "an MPI without CUDA" "needs Open MPI (openmpi-bin and libopenmpi-dev)"
fi

# ---- Open MPI 5 and UCX ----

on=OMPI_MCA_opal_cuda_support=1

as_shipped() {
    local file=$MLC_CUDA_MPI/etc/openmpi-mca-params.conf
    examine 1 ./five
    expect '.mpi.cuda, .ucx.cuda, .adapters.ompi.in_effect, .problems[].code' \
        "false true false mpi-cuda-off"
    expect '.problems[0].setting.source' \
        "$(realpath "$file"):$(grep -n ^opal_cuda_support "$file" | cut -d: -f1)"
    expect_cured ./five
    expect '.mpi.version[:4], .adapters[].in_effect' "5.0. true true true"
    [[ ! -e ran ]]
}

mca_sources() {
    export HOME=$scratch/home
    mkdir -p home/.openmpi
    printf '# mine\nopal_cuda_support = true\nbtl = self,sm\n' >home/.openmpi/mca-params.conf
    examine 1 ./five
    expect '.mpi.cuda, .mpi.ipc, .problems[].setting.source' \
        "true null $HOME/.openmpi/mca-params.conf:3"
    examine 1 OMPI_MCA_mpi_cuda_support=no OMPI_MCA_btl= ./five
    expect '.problems[].setting | .name, .source' "OMPI_MCA_mpi_cuda_support environment"
    examine 0 OMPI_MCA_pml=ucx ./five
}

each_switch() {
    local pml setting answers
    while read -r pml setting answers; do
        examine 1 $on "OMPI_MCA_pml=$pml" "$setting" ./five
        expect '.mpi.cuda, .mpi.ipc, .problems[].code, .problems[].setting.name' \
            "$answers ${setting%%=*}"
        expect_cured $on "OMPI_MCA_pml=$pml" "$setting" ./five
    done <<'EOF'
ob1 OMPI_MCA_accelerator=null false false mpi-cuda-off
ob1 OMPI_MCA_btl=^smcuda,tcp true false mpi-ipc-off
ob1 OMPI_MCA_btl_smcuda_use_cuda_ipc=0 true false mpi-ipc-off
ucx UCX_TLS=self,sm,cuda_copy true false ucx-ipc-off
ucx MPI_UCX_TLS=^cuda_ipc true false ucx-ipc-off
ucx UCX_TLS=self,sm false false ucx-cuda-off
ucx UCX_MODULES=^cu* false false ucx-cuda-off
EOF
}

reductions_need_routing_or_coll_cuda() {
    examine 0 $on OMPI_MCA_coll=^cuda ./five
    examine 1 $on OMPI_MCA_coll=^cuda MEMLOCUS_ZERO_COPY=no ./five
    expect '.problems[].code' mpi-reductions-off
    expect_cured $on OMPI_MCA_coll=^cuda MEMLOCUS_ZERO_COPY=no ./five
}

ways_follow_the_settings() {
    local ways='.ways[] | [.plain, .plain_new, .pool, .managed, .managed_on_cpu, .strided] | join(",")'
    examine 0 $on OMPI_MCA_pml=ob1 ./five
    expect "$ways" "direct,device hop,device hop,device hop,as host,device hop"
    examine 1 $on OMPI_MCA_pml=ucx UCX_TLS=self,sm,cuda_copy ./five
    expect "$ways" "direct,direct,direct,direct,as host,device hop"
    examine 0 $on OMPI_MCA_pml=ob1 UCX_MEM_CUDA_HOOK_MODE=reloc ./five
    expect "$ways" "direct,direct,direct,direct,as host,host hop"
    examine 1 $on UCX_TLS=self,sm ./five
    expect '.ways["pml ucx", "pml ob1"].pool' "host hop device hop"
    expect_status 1 env $on UCX_TLS=self,sm "$memlocus" doctor ./five >out
    expect_match "$(<out)" '^Way of a large message +pml ucx +pml ob1$'
    expect_match "$(<out)" '^  pool or VMM +host hop +device hop$'
}

# ucx_info makes a UCP context, and lists the transports that it got.
as_ucx_reads_it() {
    local list resources copy ipc
    for list in all self,cuda 'self,\cuda_copy,\cuda_ipc' 'self,\cuda' self,cuda_copy ^cuda,tcp \
        ^cuda_ipc,tcp ^cuda_ipc:aux,tcp self,cuda_ipc; do
        resources=$(UCX_TLS=$list UCX_NET_DEVICES=lo UCX_MEM_BISTRO_GRACE_DURATION=0 \
            "$MLC_CUDA_MPI/bin/ucx_info" -p -u t | grep 'resource ')
        copy=false ipc=false
        [[ $resources != *cuda_copy/* ]] || copy=true
        [[ $resources != *cuda_ipc/* ]] || ipc=$copy
        examine 0 $on OMPI_MCA_pml=ob1 "UCX_TLS=$list" ./five
        expect '.ucx.cuda, .ucx.ipc' "$copy $ipc"
    done
}

ucx_files() {
    export UCX_CONFIG_DIR=$scratch/$'conf\e[2J"'
    mkdir "$UCX_CONFIG_DIR"
    printf 'UCX_TLS = sm,cuda_copy,\e]0;x\a\n[Some]\nCPU model=Elsewhere\nUCX_TLS=all\n' \
        >"$UCX_CONFIG_DIR/ucx.conf"
    examine 1 $on ./five
    expect '.problems[].setting.source' "$UCX_CONFIG_DIR/ucx.conf:1"
    expect '.problems[].cure' $'export UCX_TLS=\'sm,\e]0;x\a,cuda_copy,cuda_ipc\''
    expect 'any(.notes[]; .code == "ucx-conditional")' true
    expect_status 1 env $on "$memlocus" doctor ./five >out
    expect_match "$(<out)" '^  Set by +UCX_TLS=sm,cuda_copy.*ucx.conf:1\)$'
    expect_status 1 grep -q '[[:cntrl:]]' out
    examine 0 $on UCX_TLS=all ./five

    # UCX also takes a colon, and an indented line for a new value.
    printf 'UCX_TLS: all\n  sm,cuda_copy\n' >"$UCX_CONFIG_DIR/ucx.conf"
    examine 1 $on ./five
    expect '.problems[].setting.source' "$UCX_CONFIG_DIR/ucx.conf:2"
}

own_settings() {
    examine 0 $on MEMLOCUS_OMPI=no ./five
    expect '.mode, .adapters[].in_effect' "bistro true false true"
    examine 0 $on UCX_MEM_CUDA_HOOK_MODE=none ./five
    expect '.mode, .adapters[].in_effect' "none true true true"
}

opened_later() {
    examine 0 $on "PATH=$MLC_CUDA_MPI/bin" /bin/sh
    expect '.found_by, .mpi.cuda, .notes[].code' "the launcher on PATH true mpi-not-linked"
    examine 0 $on PATH=/absent "LD_LIBRARY_PATH=$LD_LIBRARY_PATH:$MLC_CUDA_MPI/lib"
    expect '.found_by, .mpi.cuda, .notes[].code' "LD_LIBRARY_PATH true"
}

# ---- Open MPI 4.1 and MVAPICH ----

open_mpi_4() {
    examine 1 ./four
    expect '.mpi.version[:4], .transport, .problems[].code' "4.1. pml ob1 mpi-cuda-off"
    expect_cured ./four
    expect '.adapters | .ompi4.in_effect, .ucx.in_effect' "true false"
    examine 1 $on OMPI_MCA_btl=self,vader ./four
    expect '.mpi.ipc, .problems[].cure' "false export OMPI_MCA_btl=self,vader,smcuda"
}

mvapich() {
    examine 0 ./mvapich
    expect '.mpi | .name, .version, .cuda, .ipc' "MVAPICH 4.1 true true"
    expect '.adapters.mpich.in_effect, .ways.MVAPICH["pool", "managed_on_cpu"]' "true device hop direct"
    for name in MPIR_CVAR_ENABLE_GPU MVP_ENABLE_GPU; do
        examine 1 "$name=0" ./mvapich
        expect '.mpi.cuda, .adapters.mpich.in_effect, .problems[].setting.name' "false false $name"
        expect '.ways.MVAPICH.plain' "host hop"
        expect_cured "$name=0" ./mvapich
    done
    examine 0 MPIR_CVAR_ENABLE_GPU=1 MVP_ENABLE_GPU=0 ./mvapich
    examine 0 MVP_ENABLE_GPU=1 MPICH_ENABLE_GPU=0 ./mvapich
    examine 0 UCX_TLS=self,sm,cuda_copy ./mvapich # its IPC is its own
    expect '.mpi.ipc, .ucx.ipc' "true false"
}

login_node() {
    use_system_driver
    local gpu="none on this machine"
    [[ ! -e /dev/nvidiactl && ! -e /dev/dxg ]] || gpu=present
    expect_status 0 "$memlocus" doctor ./mvapich >out
    expect_match "$(<out)" "^GPU +$gpu"
    expect_match "$(<out)" '^  CUDA +yes'
    expect_match "$(<out)" '^No problems found'
}

other_launcher() {
    examine 0 "PATH=$MLC_MVAPICH/bin" $on ./five
    expect '.mpi.name, .notes[].code' "Open MPI other-launcher"
}

# on_prefix VARIABLE PROGRAM NAME FUNCTION
on_prefix() {
    [[ ${!1:-} ]] || { skip "$3" "needs $1 to name that MPI's prefix" && return; }
    [[ -e $2 ]] || link_with "$2" "${!1}/lib" >link.log
    check "$3" "$4"
}
on_prefix MLC_CUDA_MPI five "Open MPI 5 is shipped with CUDA off, and the cure turns it on" as_shipped
on_prefix MLC_CUDA_MPI five "the user's file outranks the site's, and the environment both" mca_sources
on_prefix MLC_CUDA_MPI five "each switch is named, and its cure removes the problem" each_switch
on_prefix MLC_CUDA_MPI five "coll cuda is needed only if routing is off" reductions_need_routing_or_coll_cuda
on_prefix MLC_CUDA_MPI five "each buffer's way follows the transport and its settings" ways_follow_the_settings
on_prefix MLC_CUDA_MPI five "UCX_TLS is read as UCX reads it" as_ucx_reads_it
on_prefix MLC_CUDA_MPI five "a ucx.conf is quoted by line, and stays text" ucx_files
on_prefix MLC_CUDA_MPI five "memlocus's own settings and the hook mode count" own_settings
on_prefix MLC_CUDA_MPI five "an MPI that is opened later is found by the environment" opened_later
on_prefix MLC_OMPI4 four "Open MPI 4.1 needs its CUDA support and smcuda" open_mpi_4
on_prefix MLC_MVAPICH mvapich "MVAPICH has CUDA unless a variable turns it off" mvapich
on_prefix MLC_MVAPICH mvapich "a node without a GPU or a driver is no problem" login_node
if [[ -e five ]]; then
    on_prefix MLC_MVAPICH mvapich "a launcher of another MPI is noted" other_launcher
fi

recommends_mps() {
    expect_match "$("$memlocus" doctor --json | jq '.notes[] | select(.code == "shared-gpu").cure')" 'run --mps'
    mkdir mps
    python3 -c 'import socket, subprocess, sys
daemon = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
daemon.bind("mps/control")
subprocess.run(sys.argv[1:])' env CUDA_MPS_PIPE_DIRECTORY=mps "$memlocus" doctor --json >out
    expect_no_match "$(<out)" shared-gpu
}
check "--mps is recommended, unless a daemon is running" recommends_mps
