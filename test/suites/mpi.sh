#!/usr/bin/env bash
# Real mpirun jobs: with memlocus every way delivers, and without it some do not.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
# shellcheck source=test/support/modes.sh
. "$source_dir/test/support/modes.sh"
# shellcheck source=test/support/mpi.sh
. "$source_dir/test/support/mpi.sh"

pmls=(ucx)

# host_traffic_is_unharmed PML DRIVER
host_traffic_is_unharmed() {
    "use_$2_driver"
    expect_equal "$(mpi_run "$1" "$memlocus" run -- ./host_traffic 2>&1)" delivered
}

# Links deliver-shared and deliver-static, each with that kind of runtime.
build_deliver() {
    local linkage libraries=$build_dir/test/mpi/.libs
    for linkage in shared static; do
        mpi_compile -o "deliver-$linkage" "$source_dir/test/mpi/deliver_main.c" \
            -L"$libraries" -Wl,-rpath,"$libraries" "-l${runtime}_$linkage"
    done
}

# delivers PML SETTING LINKAGE WHEN [WAY]
delivers() {
    local output status=0
    output=$(mpi_run "$1" "$2" "$memlocus" run -- "./deliver-$3" "${@:4}" 2>&1) || status=$?
    ((status == 0)) || { tail -n 30 <<<"$output" && return 1; }
    expect_match "$output" "^UCX has its CUDA module"
    expect_match "$output" "^delivered ${5:-runtime-device-reset}, and host memory in its place$"
    # Nothing else is said, and only a real machine may lack something.
    on_gpu && output=$(grep -v '^unsupported ' <<<"$output")
    expect_equal "$(grep -Ev '^(UCX has|trying|delivered) ' <<<"$output")" ""
}

# stock_crashes WAY
stock_crashes() {
    local output status=0
    output=$(mpi_run ucx ./deliver-static after "$1" 2>&1) || status=$?
    expect_match "$output" "^trying $1$"
    expect_match "status $status" '^status (134|139)$' # SIGABRT or SIGSEGV
}

# The control: what crashes stock UCX is the way, not this program.
stock_delivers() {
    expect_match "$(mpi_run ucx ./deliver-static after "$1" 2>&1)" "^delivered $1$"
}

if on_gpu; then
    : # a stack without CUDA shows nothing new there
elif use_system_mpi >missing; then
    check "a host program builds with the system's MPI" \
        mpi_compile -o host_traffic "$source_dir/test/mpi/host_traffic.c"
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
check "the two-rank program builds" build_deliver

for pml in "${pmls[@]}"; do
    for row in "${modes[@]}"; do
        setting=${row% *}
        variants=("shared before" "static after")
        # Only a mode that patches import slots alone could tell the other two from these.
        [[ $row != *" reloc" ]] || variants+=("shared after" "static before")
        for variant in "${variants[@]}"; do
            read -r linkage when <<<"$variant"
            in_background check \
                "every way delivers: pml $pml, $setting, $linkage runtime, $when MPI_Init" \
                delivers "$pml" "$setting" "$linkage" "$when"
        done
    done
    for way in primary-reset primary-release; do
        in_background check "$way delivers: pml $pml, before MPI_Init" \
            delivers "$pml" UCX_MEM_CUDA_HOOK_MODE=bistro static before $way
    done
done

in_background check "without memlocus, runtime-plain delivers" stock_delivers runtime-plain
for way in runtime-pitched runtime-async-per-thread runtime-pool-per-thread graph-node \
    runtime-kernel-address primary-reset runtime-device-reset; do
    in_background check "without memlocus, $way crashes" stock_crashes $way
done
wait
