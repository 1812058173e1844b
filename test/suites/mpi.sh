#!/usr/bin/env bash
# Real mpirun jobs: with memlocus every way delivers, and without it some do not.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
# shellcheck source=test/support/modes.sh
. "$source_dir/test/support/modes.sh"
# shellcheck source=test/support/job.sh
. "$source_dir/test/support/job.sh"

export MEMLOCUS_ZERO_COPY=no # routing would take the buffers before the adapters see them

under=("$memlocus" run --)
context_ends=(context-destroy context-detach primary-reset primary-release runtime-device-reset)

# host_traffic_is_unharmed PML DRIVER
host_traffic_is_unharmed() {
    "use_$2_driver"
    pml=$1 passes_quietly "${under[@]}" ./system lengths:host vector:host allreduce:host
}

# delivers SETTING "START..." CHOICE
delivers() {
    local start last=$3
    read -ra start <<<"$2"
    passes_quietly "$1" "${under[@]}" "./$stack" "${start[@]}" "ways:$3"
    [[ $3 != all ]] || last="runtime-device-reset"
    if [[ $3 == lasting ]]; then
        expect_delivered runtime-ipc-import
    else
        expect_delivered "$last, and host memory in its place"
    fi
}

# delivers_until_finalize SETTING WAY
# For a context whose end the MPI does not notice. A real driver may crash on the handles that it
# kept there, when MPI_Finalize destroys them.
delivers_until_finalize() {
    passes "$1" "${under[@]}" "./$stack" "ways:$2" || on_gpu
    expect_delivered "$2"
}

# stock_crashes WAY STATUS...
stock_crashes() {
    local status=0
    run_job "./$stack" "ways:$1" || status=$?
    expect_match "$output" "^trying $1$"
    expect_match "${*:2}" "\<$status\>"
    [[ $output != *"delivered $1"* ]]
}

stock_aborts() {
    crashes_on "$1" "./$stack"
    expect_match "$output" "Error in accelerator memcpy"
}

# stock_delivers WAY [VARIABLE=VALUE]
# The control: without memlocus the job fails because of the way, not because of this program.
stock_delivers() {
    passes "${@:2}" "./$stack" "ways:$1"
    expect_delivered "$1"
}

test_ucx() {
    local row setting starts start way name
    if on_gpu; then modes=("${modes[@]:0:2}"); fi # the suite "ways" tries the others there
    for row in "${modes[@]}"; do
        starts=("shared-runtime older-buffers" "")
        # Only a mode that patches import slots alone could tell the other two from these.
        [[ $row != *" reloc" ]] || starts+=(shared-runtime older-buffers)
        for start in "${starts[@]}"; do
            in_background check "ucx: every way delivers: ${row% *} $start" \
                delivers "${row% *}" "$start" all
        done
    done
    for row in "${modes[@]:0:4}"; do
        setting=${row% *}
        in_background check "ucx: primary-reset delivers: $setting older-buffers" \
            delivers "$setting" older-buffers primary-reset
        in_background check "ucx: primary-release delivers: $setting" \
            delivers "$setting" "" primary-release
        for way in context-destroy context-detach; do
            in_background check "ucx: $way delivers: $setting" delivers_until_finalize "$setting" $way
        done
    done

    for way in runtime-pitched runtime-async-per-thread graph-node runtime-kernel-address; do
        in_background check "ucx: without memlocus or UCX's memtype cache, $way delivers" \
            stock_delivers $way UCX_MEMTYPE_CACHE=n
    done
    for way in runtime-pitched runtime-async-per-thread runtime-pool-per-thread graph-node \
        runtime-kernel-address primary-reset runtime-device-reset; do
        in_background check "ucx: without memlocus, $way crashes" \
            stock_crashes $way 134 139 # SIGABRT or SIGSEGV
    done
    name="ucx: without memlocus, pool-managed crashes"
    if on_gpu; then
        in_background check "$name" stock_crashes pool-managed 139
    else
        skip "$name" "needs a GPU that UCX finds on the PCI bus"
    fi
}

# test_ways CHOICE "MODE START..."...
test_ways() {
    local variant mode start way
    for variant in "${@:2}"; do
        read -r mode start <<<"$variant"
        in_background check "$stack: ways:$1 deliver: $variant" \
            delivers "UCX_MEM_CUDA_HOOK_MODE=$mode" "$start" "$1"
    done
    for way in "${context_ends[@]}"; do
        in_background check "$stack: $way delivers" \
            delivers_until_finalize UCX_MEM_CUDA_HOOK_MODE=bistro "$way"
    done
}

test_ob1() {
    local way
    test_ways lasting "bistro shared-runtime older-buffers" bistro reloc "none shared-runtime"
    for way in graph-node runtime-managed-variable; do
        in_background check "ob1: without memlocus, $way aborts" stock_aborts $way
    done
}

test_ompi4() { test_ways all bistro none; }

test_mvapich() {
    test_ways lasting bistro "bistro shared-runtime older-buffers"
    in_background check "mvapich: without memlocus, vmm crashes" crashes_on vmm ./mvapich
}

if on_gpu; then
    : # a stack without CUDA shows nothing new there
elif use_system_mpi >missing; then
    check "the job builds with the system's MPI" build_job system
    for pml in ucx ob1; do
        for driver in simulated system; do
            check "the system's MPI is unharmed: pml $pml, $driver driver" \
                host_traffic_is_unharmed $pml $driver
        done
    done
else
    skip "the system's MPI is unharmed" "$(<missing)"
fi

choose_runtime "every way delivers"
for name in "${stacks[@]}"; do
    use_stack "$name" >missing || { skip "$name: every way delivers" "$(<missing)" && continue; }
    check "$name: the job builds" build_job "$name"
    in_background check "$name: without memlocus, runtime-plain delivers" stock_delivers runtime-plain
    # It may corrupt a real driver.
    on_gpu || in_background check "$name: pool-destroyed-first delivers" \
        delivers_until_finalize UCX_MEM_CUDA_HOOK_MODE=bistro pool-destroyed-first
    in_background check "$name: ways:lasting deliver with routing" \
        delivers MEMLOCUS_ZERO_COPY=yes "" lasting
    "test_$name"
done
wait
