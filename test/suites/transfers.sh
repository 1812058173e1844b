#!/usr/bin/env bash
# What a report says of real jobs' transfers, and that each cure removes its finding.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
# shellcheck source=test/support/job.sh
. "$source_dir/test/support/job.sh"

export MEMLOCUS_ZERO_COPY=no # the findings are of stock's paths; the suite routed-reports has routing's

sent=$((3 * 4 * 1024 * 1024)) # by each scenario of large messages

# job NAME [OPTION...] -- SCENARIO...
# Leaves the reports in NAME.0 and NAME.1.
job() {
    local name=$1 options=() rank
    shift
    while [[ $1 != -- ]]; do options+=("$1") && shift; done
    stack_run "$memlocus" run --report=json --report-dir="$name" "${options[@]}" -- "${program[@]}" "${@:2}"
    for rank in 0 1; do cat "$name"/memlocus.rank$rank.*[0-9].json >"$name.$rank"; done
}

# holds NAME EXPRESSION...
holds() {
    python3 -S "$source_dir/test/report/claims.py" "$@"
}

slow_job_is_explained() {
    local more=(shareable managed strided abandoned)
    [[ $stack != mvapich ]] || more=()
    job "slow-$stack" -- plain small idle temporaries "${more[@]}"
    holds "slow-$stack" "moved('plain', 'ipc') == $sent and moved('plain', 'host', 'bounce') == 0" \
        "sum(r['transfers']['by_region']['halo']['ipc']['bytes'] for r in ranks) == $sent" \
        "moved('small', 'host', 'bounce', 'ipc', by=[1]) == 300 * 1024" \
        "not (found('plain') or found('small') or found('idle') or found('warm_up'))" \
        "says('temporaries', 'staged', 'cudaMalloc')" \
        "moved('temporaries', 'host', 'bounce', 'ipc', by=[0]) == 2 * $sent" \
        "at(ranks[0]['findings'][0], 'temporaries')" \
        "max(bytes for _, bytes in ranks[0]['memory_over_time']) >= 512 << 20"
    [[ $stack != ucx ]] || holds slow-ucx "moved('plain', 'unseen') == $sent" \
        "moved('temporaries', 'unseen') == moved('small', 'unseen') == 0"
    [[ $stack != mvapich ]] || return 0
    holds "slow-$stack" "says('shareable', 'staged', 'cudaMalloc')" \
        "found('managed') and all('managed' in f['cause'] for f in found('managed'))" \
        "says('strided', 'small-copies', 'cudaMemcpy2D')" \
        "says('abandoned', 'held-mappings', 'reuse')"
}

cures_work() {
    local more=(packed)
    [[ $stack != mvapich ]] || more=()
    job "cured-$stack" --timeline -- plain idle temporaries:device "${more[@]}"
    holds "cured-$stack" "not any(rank['findings'] for rank in ranks)" \
        "moved('temporaries', 'ipc') == 2 * $sent"
    expect_match "$(cat "cured-$stack"/*.timeline.json)" '"name": "ipc", "cat": "copy".*"length": 4194304'
}

# missing_ipc_is_named environment|file
missing_ipc_is_named() {
    local cure=smcuda name=without-$stack-$1
    [[ $stack != ucx ]] || cure=cuda_ipc
    if [[ $1 == environment ]]; then
        export OMPI_MCA_btl=sm,self UCX_TLS=self,sm,cuda_copy
    elif [[ $stack == ucx ]]; then
        unset UCX_TLS
        export UCX_CONFIG_DIR=$scratch/$name.conf
        mkdir "$UCX_CONFIG_DIR"
        echo UCX_TLS=self,sm,cuda_copy >"$UCX_CONFIG_DIR/ucx.conf"
    else
        echo "btl = sm,self" >"$name.conf"
        export OMPI_MCA_mca_base_param_files=$scratch/$name.conf
        program=(env -u OMPI_MCA_btl "${program[@]}")
    fi
    job "$name" -- plain
    holds "$name" "says('plain', 'staged', '$cure')" \
        "moved('plain', 'host', by=[0]) == moved('plain', 'host', by=[1]) == $sent"
}

text_leads_with_findings() {
    stack_run MEMLOCUS_OMPI=no "$memlocus" run --report --report-dir=text -- "${program[@]}" \
        temporaries uncopied
    cat text/*rank0*
    expect_match "$(grep -m1 -B1 "^  allocated at:" text/*rank0*)" '^staged: 24.0 MiB of large messages went through'
    expect_match "$(grep -m1 "^  allocated at:" text/*rank0*)" '^  allocated at: .*temporaries in traffic'
    expect_match "$(cat text/*rank0*)" '^managed-memory: 4.0 MiB'
    expect_match "$(cat text/*rank0*)" '^adapter-off: the ompi adapter is not in effect'
}

healthy_text_is_short() {
    stack_run "$memlocus" run --report --report-dir="short-$stack" -- "${program[@]}" \
        temporaries:device
    local file
    for file in "short-$stack"/memlocus.rank{0,1}.*.txt; do
        cat "$file"
        expect_match "$(<"$file")" '^findings: none$'
        expect_match "$(<"$file")" '^(ompi4?|mpich) adapter: in effect'
        expect_match "$(<"$file")" '^device memory, .*: [0-9.]+ MiB at the peak, .* at exit$'
        expect_equal "$(sed -nE '/adapter: not|not freed|cure/p' "$file")" ""
        (($(wc -l <"$file") <= 11))
    done
}

for name in "${stacks[@]}"; do
    use_stack "$name" >missing || { skip "transfers on $name" "$(<missing)" && continue; }
    mkdir "$name"
    program=("$scratch/$name/traffic" cuda-first warm-up)
    check "the job builds for $name" build_job "${program[0]}"
    check "$name: each slow buffer gets its finding, and bytes agree with what was sent" \
        slow_job_is_explained
    check "$name: following the cures removes every finding" cures_work
    check "$name: a healthy rank's text is a few lines, with no alarm" healthy_text_is_short
    for source in environment file; do
        [[ $name != ucx && $name != ob1 ]] ||
            check "$name: a setting that keeps IPC out is named: $source" missing_ipc_is_named $source
    done
    [[ $name != ucx ]] || check "the text leads with the findings" text_leads_with_findings
done
