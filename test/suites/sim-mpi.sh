#!/usr/bin/env bash
# Each stock MPI sends a message the same way on the simulated driver as on a GPU.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
# shellcheck source=test/support/job.sh
. "$source_dir/test/support/job.sh"

# delivers KIND COPIES
# Only the simulation can count the copies of the message.
delivers() {
    passes ./job cuda-first "copies:$1"
    on_gpu || expect_match "$output" "^$1: $2$"
}

crashes() {
    fails_with "^passed barrier$" ./job cuda-first barrier "copies:$1"
    [[ $output != *"passed copies"* ]]
}

for name in "${stacks[@]}"; do
    use_stack "$name" >missing || { skip "$name delivers" "$(<missing)" && continue; }
    mkdir "$scratch/$name" && cd "$scratch/$name" || exit
    check "$name: the job builds" build_job job
    in_background check "$name: plain memory goes by IPC" delivers device "1 imported, 0 staged"
    in_background check "$name: a small buffer's successor arrives" \
        passes ./job cuda-first same-handle
    case $name in
        ucx | ob1)
            for kind in async vmm; do
                in_background check "$name: $kind memory is staged" \
                    delivers $kind ". imported, [12] staged"
            done
            ;;
        ompi4) in_background check "$name: async memory is staged" delivers async "0 imported, 2 staged" ;;
        mvapich) in_background check "$name: async memory crashes" crashes async ;;
    esac
done
wait
