#!/usr/bin/env bash
# What a report says of real jobs' transfers, and that each cure removes its finding.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
# shellcheck source=test/support/reports.sh
. "$source_dir/test/support/reports.sh"

export MEMLOCUS_ZERO_COPY=no # the findings are of stock's paths; the suite routed-reports has routing's

sent=$((3 * 4 * 1024 * 1024)) # by each scenario of large messages

program=(./job cuda-first warm-up)

slow_job_is_explained() {
    local more=(shareable managed strided)
    [[ $stack != mvapich ]] || more=()
    reported -- "${program[@]}" plain small idle temporaries "${more[@]}" abandoned
    holds "moved('plain', 'ipc') == $sent and moved('plain', 'host', 'bounce') == 0" \
        "moved('plain', 'unseen') == $sent and moved('temporaries', 'unseen', by=[0]) == 0" \
        "sum(r['transfers']['by_region']['halo']['ipc']['bytes'] for r in ranks) == $sent" \
        "sum(path['bytes'] for path in job['transfers']['by_region']['halo'].values()) == $sent" \
        "job['transfers']['by_region']['halo']['ipc']['bytes'] == $sent" \
        "moved('small', 'host', 'bounce', 'ipc', by=[1]) == 300 * 1024" \
        "not (found('plain') or found('small') or found('idle') or found('warm_up'))" \
        "says('temporaries', 'staged', 'drop --no-zero-copy')" \
        "[f['call'] for f in found('temporaries')] == ['MPI_Send', 'MPI_Recv']" \
        "[f['bytes'] for f in job['findings'] if at(f, 'temporaries')] == [2 * $sent]" \
        "moved('temporaries', 'host', 'bounce', 'ipc', by=[0]) == 2 * $sent" \
        "says('abandoned', 'held-mappings', 'drop --no-zero-copy')" \
        "max(bytes for _, bytes in ranks[0]['memory_over_time']) >= 512 << 20"
    [[ $stack != mvapich ]] || return 0
    holds "says('shareable', 'staged', 'drop --no-zero-copy')" \
        "says('managed', 'managed-memory', 'drop --no-zero-copy')" \
        "says('strided', 'small-copies', 'drop --no-zero-copy')"
}

cure_works() {
    reported --zero-copy -- "${program[@]}" plain small idle temporaries shareable managed strided abandoned
    holds "codes() <= {'shared-gpu'}"
}

fit_memory_is_not_blamed() {
    reported --timeline -- "${program[@]}" plain idle temporaries:device packed
    holds "codes() <= {'shared-gpu'}" "moved('temporaries', 'ipc') == 2 * $sent" \
        "sum(path['bytes'] for path in job['transfers']['by_path'].values()) == call('MPI_Send', job)['bytes']" \
        "len({rank['memory']['by_kind']['device']['made'] for rank in ranks}) == 1"
    expect_match "$(cat reports/*.timeline.json)" '"name": "ipc", "cat": "copy".*"length": 4194304'
}

# missing_ipc_is_named environment|file|unknown OPTION
missing_ipc_is_named() {
    local cure=smcuda
    [[ $stack != ucx ]] || cure=cuda_ipc
    if [[ $1 == environment ]]; then
        export OMPI_MCA_btl=sm,self UCX_TLS=self,sm,cuda_copy
    elif [[ $1 == unknown ]]; then
        export OMPI_MCA_btl_smcuda_use_cuda_ipc=0
        cure=doctor
    elif [[ $stack == ucx ]]; then
        unset UCX_TLS
        export UCX_CONFIG_DIR=$PWD/conf
        mkdir -p conf
        echo UCX_TLS=self,sm,cuda_copy >conf/ucx.conf
    else
        echo "btl = sm,self" >mca.conf
        export OMPI_MCA_mca_base_param_files=$PWD/mca.conf
        program=(env -u OMPI_MCA_btl "${program[@]}")
    fi
    reported "$2" -- "${program[@]/warm-up/plain}"
    holds "says('plain', 'staged', '$cure') and finding('staged', job)['bytes'] == $sent"
}

text_leads_with_findings() {
    stack_run MEMLOCUS_OMPI=no "$memlocus" run --report --report-dir=text -- "${program[@]}" \
        temporaries uncopied
    cat text/*rank0*
    expect_match "$(grep -m1 -B1 "^  call: *MPI_Send at " text/*rank0*)" '^staged: long messages were staged'
    expect_match "$(grep -m1 "^  allocated at:" text/*rank0*)" '^  allocated at: .*temporaries in job'
    expect_match "$(cat text/*rank0*)" 'uncopied in job.*: other 4.0 MiB'
    expect_match "$(cat text/*rank0*)" '^adapter-off: the ompi adapter is not in effect'
}

healthy_text_is_short() {
    OMPI_MCA_shmem_mmap_relocate_backing_file=1 stack_run "$memlocus" run --report --report-dir=short -- \
        "${program[@]}" temporaries:device
    local file
    for file in short/memlocus.rank{0,1}.*.txt; do
        cat "$file"
        expect_match "$(<"$file")" '^findings: none$'
        expect_match "$(<"$file")" '^calls: [0-9]+ took .*; memlocus changed nothing'
        expect_match "$(<"$file")" '^(ompi4?|mpich) adapter: in effect'
        expect_match "$(<"$file")" '^device memory, .*: [0-9.]+ MiB at the peak, .* at exit$'
        expect_equal "$(sed -nE '/adapter: not|not freed|cure/p' "$file")" ""
        (($(wc -l <"$file") <= 20))
    done
}

refused_pinning_is_named() {
    reported -- ./job cuda-first refuse-to-pin plain
    holds "'relocate_backing_file=1' in finding('unpinned')['cure']"
}

test_stack() {
    local source option
    check "$stack: each slow buffer gets its finding, and bytes agree with what was sent" \
        slow_job_is_explained
    check "$stack: following the cure removes every finding" cure_works
    check "$stack: memory that IPC can share gets no finding, and counts once" fit_memory_is_not_blamed
    check "$stack: a healthy rank's text is a few lines, with no alarm" healthy_text_is_short
    [[ $stack == ucx || $stack == ob1 ]] || return 0
    for source in environment:--no-zero-copy file:--zero-copy; do
        option=${source#*:}
        check "$stack: a setting that keeps IPC out is named: $source" missing_ipc_is_named "${source%:*}" "$option"
    done
    if [[ $stack == ucx ]]; then
        check "the text leads with the findings" text_leads_with_findings
    else
        check "a few messages without IPC are no warm-up" missing_ipc_is_named unknown --zero-copy
        on_gpu || check "shared memory that cannot be pinned gets its cure" refused_pinning_is_named
    fi
}

MLC_MPI_STACKS=${stacks[*]} on_each_stack test_stack
