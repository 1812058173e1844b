#!/usr/bin/env bash
# Real mpirun jobs: with memlocus every way delivers, and without it some do not.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
# shellcheck source=test/support/modes.sh
. "$source_dir/test/support/modes.sh"
# shellcheck source=test/support/mpi.sh
. "$source_dir/test/support/mpi.sh"

# host_traffic_is_unharmed PML DRIVER
host_traffic_is_unharmed() {
    "use_$2_driver"
    expect_equal "$(mpi_run "$1" "$memlocus" run -- ./host_traffic 2>&1)" delivered
}

build_jobs() {
    build_job job-shared shared "$source_dir/test/adapter/mpi/main.c"
    build_job job-static static "$source_dir/test/adapter/mpi/main.c"
}

# delivers PML SETTING LINKAGE WHEN [WAY]
delivers() {
    succeeds "$1" "$2" "$memlocus" run -- "./job-$3" "${@:4}"
    if [[ ${5:-} == lasting ]]; then
        expect_delivered runtime-ipc-import
    else
        expect_delivered "${5:-runtime-device-reset}, and host memory in its place"
    fi
    # Nothing else is printed. Only a real machine may lack something, or refuse to pin smcuda's memory,
    # which Open MPI reports between two rules, with or without memlocus.
    local excused='/^unsupported /d; /^The call to cuMemHostRegister/,/^-{9,}$/d; /^-{9,}$/d'
    on_gpu && output=$(sed -E "$excused" <<<"$output")
    expect_equal "$(grep -Ev '^(UCX (has|lacks)|trying|delivered) ' <<<"$output")" ""
}

# delivers_until_finalize PML SETTING WAY
# For a context whose end the MPI does not notice. A real driver may crash on the handles that it
# kept there, when MPI_Finalize destroys them.
delivers_until_finalize() {
    output=$(mpi_run "$1" "$2" "$memlocus" run -- ./job-static after "$3" 2>&1) || on_gpu ||
        { echo "$output" && return 1; }
    expect_delivered "$3"
}

# stock_fails PML WAY EXTENDED_REGEX
stock_fails() {
    output=$(mpi_run "$1" ./job-static after "$2" 2>&1) || output+=$'\n'"status $?"
    expect_match "$output" "^trying $2$"
    expect_match "$output" "$3"
    [[ $output != *"delivered $2"* ]]
}

# stock_delivers PML WAY [VARIABLE=VALUE]
# The control: without memlocus the job fails because of the way, not because of this program.
stock_delivers() {
    succeeds "$1" "${@:3}" ./job-static after "$2"
    expect_delivered "$2"
}

if on_gpu; then
    : # a stack without CUDA shows nothing new there
elif use_system_mpi >missing; then
    check "a host program builds with the system's MPI" \
        mpi_compile -o host_traffic "$source_dir/test/adapter/mpi/host_traffic.c"
    for pml in ucx ob1; do
        for driver in simulated system; do
            check "the system's MPI is unharmed: pml $pml, $driver driver" \
                host_traffic_is_unharmed $pml $driver
        done
    done
else
    skip "the system's MPI is unharmed" "$(<missing)"
fi

if ! use_cuda_mpi >missing; then
    skip "every way delivers" "$(<missing)"
    exit
fi
choose_runtime "every way delivers"
check "the test program builds" build_jobs

for row in "${modes[@]}"; do
    setting=${row% *}
    variants=("shared before" "static after")
    # Only a mode that patches import slots alone could tell the other two from these.
    [[ $row != *" reloc" ]] || variants+=("shared after" "static before")
    for variant in "${variants[@]}"; do
        read -r linkage when <<<"$variant"
        in_background check \
            "every way delivers: pml ucx, $setting, $linkage runtime, $when MPI_Init" \
            delivers ucx "$setting" "$linkage" "$when"
    done
done
for row in "${modes[@]:0:4}"; do
    setting=${row% *}
    for variant in "before primary-reset" "after primary-release"; do
        read -r when way <<<"$variant"
        in_background check "$way delivers: pml ucx, $setting, $when MPI_Init" \
            delivers ucx "$setting" static "$when" "$way"
    done
    for way in context-destroy context-detach; do
        in_background check "$way delivers: pml ucx, $setting" \
            delivers_until_finalize ucx "$setting" $way
    done
done

for variant in "bistro shared before" "bistro static after" "reloc static after" "none shared after"; do
    read -r mode linkage when <<<"$variant"
    in_background check \
        "every way that ends no context delivers: pml ob1, $mode, $linkage runtime, $when MPI_Init" \
        delivers ob1 "UCX_MEM_CUDA_HOOK_MODE=$mode" "$linkage" "$when" lasting
done
for way in context-destroy context-detach primary-reset primary-release runtime-device-reset; do
    in_background check "$way delivers: pml ob1" \
        delivers_until_finalize ob1 UCX_MEM_CUDA_HOOK_MODE=bistro $way
done

for pml in ucx ob1; do
    in_background check "without memlocus, runtime-plain delivers: pml $pml" \
        stock_delivers $pml runtime-plain
done
for way in runtime-pitched runtime-async-per-thread graph-node runtime-kernel-address; do
    in_background check "without memlocus or UCX's memtype cache, $way delivers: pml ucx" \
        stock_delivers ucx $way UCX_MEMTYPE_CACHE=n
done
for way in runtime-pitched runtime-async-per-thread runtime-pool-per-thread graph-node \
    runtime-kernel-address primary-reset runtime-device-reset; do
    in_background check "without memlocus, $way crashes: pml ucx" \
        stock_fails ucx $way '^status (134|139)$' # SIGABRT or SIGSEGV
done
name="without memlocus, pool-managed crashes: pml ucx"
if on_gpu; then
    in_background check "$name" stock_fails ucx pool-managed '^status 139$'
else
    skip "$name" "needs a GPU that UCX finds on the PCI bus"
fi
for way in graph-node runtime-managed-variable; do
    in_background check "without memlocus, $way aborts: pml ob1" \
        stock_fails ob1 $way "Error in accelerator memcpy"
done
wait
