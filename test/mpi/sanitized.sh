#!/usr/bin/env bash
# The adapters and the reports in real jobs, on a build with a sanitizer: contrib/run-sanitizers runs
# this suite. It has no controls, which crash, and counts no calls, which a sanitizer changes.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
# shellcheck source=test/support/job.sh
. "$source_dir/test/support/job.sh"
# shellcheck source=test/mpi/lists.sh
. "$source_dir/test/mpi/lists.sh"

# Every MPI leaks, and orders its own copies in ways that a sanitizer cannot see.
export ASAN_OPTIONS=detect_leaks=0 TSAN_OPTIONS=${TSAN_OPTIONS:-}:ignore_noninstrumented_modules=1

with_tsan() { [[ $(sanitizer_runtimes) == *libtsan* ]]; }

# TSan crashes a threaded job that has the MPIs' own patches of mmap and its kin, with or without memlocus,
# and it occupies the address that PMIx wants for its shared memory.
if with_tsan; then export UCX_MEM_MMAP_HOOK_MODE=none OMPI_MCA_memory=^patcher PMIX_MCA_gds=hash; fi

declare -A adapters=([ucx]=ucx [ob1]=ompi [ompi4]=ompi4 [mvapich]=mpich)

# The scenarios that reach the rest of each adapter.
declare -A particular=([ucx]=sync-memops [ob1]="long-path:device,async put:host" [ompi4]=host-vmm
    [mvapich]="mpich-reuse-otherwise get-to-device:async,vmm")

# These are slow and mostly try the front, so they run on one stack of each binary interface.
of_the_front() { [[ $stack == ob1 || $stack == ompi4 ]] || { computations && as_on_stock; }; }

# is_clean FORMAT WORD...
is_clean() {
    local reports
    reports=$(mktemp -d)
    passes "$memlocus" run --report="$1" --timeline --report-dir="$reports" -- "./$stack" "${@:2}"
    expect_equal "$(grep -aE 'Sanitizer|runtime error' <<<"$output")" ""
    [[ $1 == json ]] || expect_match "$(cat "$reports"/*.txt)" "^${adapters[$stack]} adapter: in effect"
}

check "the build has a sanitizer" expect_match "$(sanitizer_runtimes)" 'lib[at]san'
for name in "${stacks[@]}"; do
    use_stack "$name" >missing || { skip "$name is clean" "$(<missing)" && continue; }
    check "$name: the job builds" build_job "$name"
    check "$name: threads and their buffers are clean" is_clean text threads:multiple churn
    with_tsan && continue # the rest has one thread at a time
    read -rd '' -a words < <(echo "${particular[$name]}" && messages && of_the_front)
    check "$name: the scenarios are clean" is_clean text threads:serialized "${words[@]}" device-reset
    check "$name: the ways are clean" is_clean json ways:all
done
