#!/usr/bin/env bash
# `memlocus run --report` and --timeline, and reports through the API.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
# shellcheck source=test/support/job.sh
. "$source_dir/test/support/job.sh"

workload=$build_dir/test/report/workload
hostile=$'a"b\\c\n\e[2J\xff%s'

# names_the_async_buffer PML
names_the_async_buffer() {
    local address
    pml=$1 passes "$memlocus" run --no-zero-copy --report --report-dir="$1" -- ./sender cuda-first one-from-a-pool
    address=$(grep -aoP 'pool memory at \K.*' <<<"$output")
    cat "$1"/memlocus.rank[01].*.txt
    expect_match "$(cat "$1"/memlocus.rank0.*.txt)" "^${1/ob1/ompi} adapter: in effect"
    expect_match "$(grep -A3 'zero-copy: 1 ' "$1"/memlocus.rank0.*.txt | tr -d '\n')" \
        "  $address, 1.0 MiB, device .* reason: .*cudaMallocAsync.* cure: .*mlc_pool_alloc"
    expect_match "$(cat "$1"/memlocus.rank1.*.txt)" 'zero-copy: 0$'
}

sends_tensors() {
    show_stack_to_mpi4py
    expect_equal "$(mpi_run ucx "$memlocus" run --no-zero-copy --report -- python3 \
        "$source_dir/test/report/tensors.py" 2>reports)" delivered || { cat reports && false; }
    expect_match "$(grep -A3 '^staged: ' reports)" 'allocated at +stream_ordered '
}

if ! use_cuda_mpi >missing; then
    skip "the report names a cudaMallocAsync buffer" "$(<missing)"
else
    on_gpu && LD_LIBRARY_PATH+=:${CUDA_HOME:-/usr/local/cuda}/lib64
    check "the sender builds" build_job sender
    for pml in ucx ob1; do
        check "the report names a cudaMallocAsync buffer, the reason and the cure: pml $pml" \
            names_the_async_buffer $pml
    done
    name="mpi4py sends CuPy and PyTorch buffers"
    if on_gpu; then check "$name" sends_tensors; else skip "$name" "needs a GPU"; fi
fi

text_tells_all() {
    local leaked report
    leaked=$("$memlocus" run --report -- "$workload" "$hostile" 2>report)
    report=$(<report)
    expect_equal "$(grep -c '^== memlocus report' report)" 1 # none from the forked child
    expect_match "$report" '^mode: bistro$'
    expect_equal "$(grep -c ' adapter: ' report)" 0 # there is no MPI
    expect_match "$report" '^ +4.8 KiB +14.6 KiB +3  kind device$'
    expect_match "$report" '^ +0 B +6.8 KiB +1  origin pool$'
    expect_match "$report" '^ +0 B +1000 B +1  region a"b\\c\\x0a\\x1b\[2J\\xff%s$'
    expect_match "$report" '^lookups that went to the driver: 5$'
    expect_match "$report" 'zero-copy: 1 \(6.8 KiB\)$'
    expect_match "$(grep -A1 '^allocations not freed: 1 ' report)" "^  $leaked, 4.8 KiB, device"
}
check "the text report tells of memory, lookups, copies and leaks" text_tells_all
on_gpu && exit

# holds FILE EXPRESSION
holds() { jq -e "$2" "$1" >/dev/null || { echo "not true: $2" && cat "$1" && false; }; }

json_tells_all() {
    local leaked
    leaked=$(PMIX_RANK=7 "$memlocus" run --report=json --report-dir="new dir" -- "$workload" "$hostile")
    set -- "new dir"/memlocus.rank7.*.json
    holds "$1" '.schema_version == 1 and .rank == 7 and .adapters.ompi.in_effect == false'
    holds "$1" '.memory.by_kind.device == {live_bytes: 5000, live_count: 1, peak_bytes: 15000, made: 3}'
    holds "$1" '.memory.by_region | keys == ["a\"b\\c\n\u001b[2J\ufffd%s"]'
    holds "$1" '.not_zero_copy | .count == 1 and (.largest[0] | .length == 7000 and .cure != "")'
    holds "$1" ".not_freed.largest | map(.base) == [\"$leaked\"]"
}
check "the JSON report says the same, per rank, and keeps a hostile name as text" json_tells_all

api_reports_midway() {
    "$workload" pool api >midway
    holds midway '.memory.by_kind.device.live_bytes == 15000 and .memory.by_region.pool.live_count == 1'
    expect_status 21 "$workload" pool api >/dev/full # MLC_ERR_IO
}
check "the API reports at any time, on what is older too" api_reports_midway

says_why_the_mode_is_less() {
    UCX_MEM_CUDA_HOOK_MODE=none "$memlocus" run --report -- "$workload" pool 2>report
    expect_match "$(<report)" '^mode: none, because UCX_MEM_CUDA_HOOK_MODE is none$'
    expect_match "$(<report)" '^memory \(as far as this mode sees it\)'
}
check "the report says why the mode is less than the default" says_why_the_mode_is_less

timeline_pairs_up() {
    mkdir traced && cd traced
    "$memlocus" run --timeline -- bash -c 'ls; "$@"; true' - "$workload" "$hostile"
    set -- "$(grep -l allocation memlocus.*.timeline.json)"
    holds "$1" 'map(select(.ph == "b") | .args.length) == [3000, 5000, 7000, 1000]'
    holds "$1" '.[1:] | group_by(.id) | all(map(.ph) == ["b", "e"] and .[0].ts <= .[1].ts)'
    expect_equal "$(find . -type f | wc -l)" 2 # the shell's and the workload's, but not ls's
}
check "the timeline begins and ends each allocation and region" timeline_pairs_up

idle_descendants_keep_quiet() {
    expect_equal "$("$memlocus" run --report -- bash -c '/bin/true; /bin/true; true' 2>&1 | grep -c ==)" 1
    expect_equal "$("$memlocus" run --zero-copy --report -- bash -c '/bin/true; true' 2>&1 | grep -c ==)" 1
    expect_quiet "$memlocus" run -- "$workload" pool
}
check "helpers that a program starts keep quiet, and so does everything by default" \
    idle_descendants_keep_quiet

refuses_a_bad_directory() {
    expect_status 125 "$memlocus" run --report --report-dir=/dev/null/x -- touch started
    [[ ! -e started ]]
    MEMLOCUS_REPORT=yes MEMLOCUS_REPORT_DIR=/dev/null/x "$workload" pool 2>report
    expect_match "$(<report)" 'warning: cannot write to /dev/null/x: Not a directory'
    expect_match "$(<report)" '^allocations not freed: 1'
}
check "a directory that cannot be used is named, and the report is not lost" refuses_a_bad_directory

makes_its_directory() {
    MEMLOCUS_REPORT=json MEMLOCUS_REPORT_DIR=a/b/c "$workload" pool
    holds a/b/c/memlocus.*.json '.calls == [] and .job.started > 1e9'
}
check "MEMLOCUS_REPORT_DIR makes its directory" makes_its_directory

keeps_an_earlier_run() {
    mkdir again
    # shellcheck disable=SC2016
    bash -c 'echo old >again/memlocus.$$.json; exec "$@"' - \
        "$memlocus" run --report=json --report-dir=again -- "$workload" pool
    holds again/memlocus.*.2.json .process
    expect_equal "$(grep -lx old again/* | wc -l)" 1
}
check "a process id that comes again overwrites no report" keeps_an_earlier_run
