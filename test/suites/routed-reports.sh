#!/usr/bin/env bash
# What a report says of a job whose buffers are routed, and of its crashes.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
# shellcheck source=test/support/reports.sh
. "$source_dir/test/support/reports.sh"

sent=$((6 * 4 * 1024 * 1024)) # by the scenario `temporaries`

hops_are_counted_and_not_blamed() {
    local paths="'bounce', 'ipc'" findings="set()"
    has_cuda || paths="'host'" findings="{'adapter-off'}"
    reported -- ./job cuda-first temporaries shareable managed strided
    holds "codes() - {'shared-gpu'} == $findings" \
        "moved('temporaries', $paths, by=[0]) == moved('temporaries', $paths, by=[1]) == $sent" \
        "all(one['length'] < 8 << 20 for one in ranks[0]['not_freed']['largest'] if one['kind'] == 'device')" \
        "moved('temporaries', 'ipc', 'host', 'bounce', 'unseen') == 2 * $sent" \
        "sum(path['bytes'] for path in job['transfers']['by_path'].values()) == call('MPI_Send', job)['bytes']" \
        "moved('strided', 'host') == 2 * 2048" \
        "all(rank['adapters']['routing']['in_effect'] for rank in ranks)"
}

text_is_short() {
    stack_run "$memlocus" run --report --report-dir=text -- ./job temporaries
    expect_match "$(cat text/*rank0*)" '^routing: in effect \('
    expect_no_match "$(cat text/*)" 'not freed|cure|zero-copy: [1-9]'
}

only_the_setting_is_blamed() {
    UCX_TLS=self,sm,cuda_copy reported -- ./job cuda-first temporaries
    holds "says('temporaries', 'staged', 'cuda_ipc')"
}

lack_of_staging_is_named() {
    MEMLOCUS_STAGING_LIMIT=1m reported -- ./job cuda-first temporaries
    holds "says('temporaries', 'no-staging', 'MEMLOCUS_STAGING_LIMIT')"
}

# crashes ARGUMENT...
# The arguments are for `memlocus run`. Leaves the reports' causes and cures in $output.
crashes() {
    rm -rf crash
    expect_crash run_job "$memlocus" run --report --report-dir=crash "$@"
    output=$(cat crash/* | grep -A6 '^cpu-access' | grep -E '^  (cause|cure):')
}

crash_offers_routing() {
    crashes --no-zero-copy -- ./job temporaries
    expect_match "$output" 'cure: +drop --no-zero-copy'
}

# crash_blames WHAT CAUSE
crash_blames() {
    unset OMPI_MCA_osc
    mpi_compile -o unrouted "$source_dir/test/report/unrouted.c" "$build_dir/test/sim/.libs/libcuda.so.1"
    crashes -- ./unrouted "$1"
    expect_match "$output" "cause: .*$2"
    expect_no_match "$output" 'origin|zero-copy|doctor|CUDA'
}

test_stack() {
    check "$stack: hops are counted, and give no finding" hops_are_counted_and_not_blamed
    case $stack in
        ucx)
            check "a routed rank's text is short, and has a line for routing" text_is_short
            check "without IPC, only the setting is blamed" only_the_setting_is_blamed
            ;;
        ob1) check "a limit that leaves no staging is named" lack_of_staging_is_named ;;
        ompi4) check "a crash on a window blames the window" crash_blames window 'a window cannot' ;;
        debian-ompi)
            check "a crash that routing would prevent offers it" crash_offers_routing
            check "a crash under routing does not blame the MPI's build" \
                crash_blames name 'a buffer that routing leaves to it'
            ;;
    esac
}

MLC_MPI_STACKS=${stacks[*]}$(on_gpu || echo ' debian-ompi') on_each_stack test_stack
