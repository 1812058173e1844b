#!/usr/bin/env bash
# What a report says of a job whose buffers are routed, and when it offers routing as a cure.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
# shellcheck source=test/support/job.sh
. "$source_dir/test/support/job.sh"

sent=$((6 * 4 * 1024 * 1024)) # by the scenario `temporaries`

# job [OPTION...] -- SCENARIO...
# Leaves the reports in job.0 and job.1.
job() {
    local options=() rank
    while [[ $1 != -- ]]; do options+=("$1") && shift; done
    rm -rf reports
    stack_run "$memlocus" run --report=json --report-dir=reports "${options[@]}" -- \
        "./$stack" cuda-first "${@:2}"
    for rank in 0 1; do cat reports/memlocus.rank$rank.*.json >"job.$rank"; done
}

holds() { python3 -S "$source_dir/test/report/claims.py" job "$@"; }

hops_are_counted_and_not_blamed() {
    local paths="'bounce', 'ipc'" findings="set()"
    has_cuda || paths="'host'" findings="{'adapter-off'}"
    job -- temporaries shareable managed strided
    holds "{f['code'] for rank in ranks for f in rank['findings']} == $findings" \
        "moved('temporaries', $paths, by=[0]) == moved('temporaries', $paths, by=[1]) == $sent" \
        "all(one['length'] < 8 << 20 for one in ranks[0]['not_freed']['largest'] if one['kind'] == 'device')" \
        "moved('temporaries', 'ipc', 'host', 'bounce', 'unseen') == 2 * $sent" \
        "moved('strided', 'host') == 2 * 2048" \
        "all(rank['adapters']['routing']['in_effect'] for rank in ranks)"
}

text_is_short() {
    stack_run "$memlocus" run --report --report-dir=text -- "./$stack" temporaries
    expect_match "$(cat text/*rank0*)" '^routing: in effect \('
    expect_no_match "$(cat text/*)" 'not freed|cure|zero-copy: [1-9]'
}

routing_is_offered() {
    job --no-zero-copy -- temporaries strided abandoned
    holds "says('temporaries', 'staged', 'drop --no-zero-copy')" \
        "says('strided', 'small-copies', 'drop --no-zero-copy')" \
        "found('abandoned') and not says('abandoned', 'held-mappings', 'zero-copy')" \
        "not any(f['code'] == 'adapter-off' for rank in ranks for f in rank['findings'])"
}

only_the_setting_is_blamed() {
    UCX_TLS=self,sm,cuda_copy job -- temporaries
    holds "says('temporaries', 'staged', 'cuda_ipc')" \
        "not any('cudaMalloc' in f['cure'] + f['cause'] for f in found('temporaries'))"
}

# crashes ARGUMENT...
# The arguments are for `memlocus run`. Leaves the reports' causes and cures in $output.
crashes() {
    rm -rf crash
    expect_crash run_job "$memlocus" run --report --report-dir=crash "$@"
    output=$(cat crash/* | grep -A6 '^cpu-access' | grep -E '^  (cause|cure):')
}

crash_offers_routing() {
    crashes --no-zero-copy -- "./$stack" temporaries
    expect_match "$output" 'cure: +drop --no-zero-copy'
}

# crash_blames WHAT CAUSE
crash_blames() {
    mpi_compile -o unrouted "$source_dir/test/report/unrouted.c" "$build_dir/test/sim/.libs/libcuda.so.1"
    crashes -- ./unrouted "$1"
    expect_match "$output" "cause: .*$2"
    expect_no_match "$output" 'origin|zero-copy|doctor|CUDA'
}

for name in "${stacks[@]}" debian-ompi; do
    (
        use_stack "$name" >missing || { skip "routed reports on $name" "$(<missing)" && exit; }
        check "the job builds for $name" build_job "$name"
        check "$name: hops are counted, and give no finding" hops_are_counted_and_not_blamed
        case $name in
            ucx)
                check "a routed rank's text is short, and has a line for routing" text_is_short
                check "with routing off, it is offered where it is a cure" routing_is_offered
                check "without IPC, only the setting is blamed" only_the_setting_is_blamed
                ;;
            ompi4) check "a crash on a window blames the window" crash_blames window 'a window cannot' ;;
            debian-ompi)
                check "a crash that routing would prevent offers it" crash_offers_routing
                check "a crash under routing does not blame the MPI's build" \
                    crash_blames attached 'an attached buffer'
                ;;
        esac
    )
done
