#!/usr/bin/env bash
# `memlocus info` names each setting that UCX reads differently. A real UCX is the judge.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
not_on_gpu

if [[ -z ${MLC_CUDA_MPI:-} ]]; then
    skip "memlocus and UCX read ucx.conf" "needs MLC_CUDA_MPI"
    exit
fi

long=$(printf '#%.0s' {1..199})

# Each case is the text of a ucx.conf, then what memlocus must say after "FILE:", if anything.
cases=(
    'UCX_MEM_EVENTS=no\nUCX_MEM_LOG_LEVEL = Error\nUCX_MEMTYPE_CACHE:off' ''
    '\xef\xbb\xbfUCX_MEM_EVENTS=N\r\nUCX_MEM_CUDA_HOOK_MODE=reloc,,BISTRO\r\n' ''
    '# a\n  ; b\nUCX_MEM_EVENTS=no ; c\nMEMLOCUS_UCX=false # d\nUCX_MEM_CUDA_HOOK_MODE=' ''
    'UCX_MEM_ALLOC_ALIGN=1kb # a\nUCX_MEM_BISTRO_GRACE_DURATION=1e-1ms # b' ''
    'UCX_MEM_EVENTS=false\nUCX_MEM_EVENTS=no' ''
    '[a]\n  UCX_MEM_EVENTS=no\n[b]\nProduct name=none such\nUCX_MEM_EVENTS=true' ''

    'UCX_MEM_LOG_LEVEL=error  # a' '1: UCX_MEM_LOG_LEVEL: UCX rejects the value "error  # a"'
    'UCX_MEM_EVENTS=no;a' '1: UCX_MEM_EVENTS: UCX rejects the value "no;a"'
    'UCX_MEM_EVENTS=true' '1: UCX_MEM_EVENTS: UCX rejects'
    '\nUCX_MEMTYPE_CACHE=false\nUCX_MEM_EVENTS=no' '2: UCX_MEMTYPE_CACHE: UCX rejects'
    'UCX_MEMTYPE_CACHE=auto' '1: UCX_MEMTYPE_CACHE: UCX rejects'
    'UCX_MEM_MALLOC_HOOKS=OFF' '1: UCX_MEM_MALLOC_HOOKS: UCX rejects'
    'UCX_MEM_LOG_LEVEL=warning' '1: UCX_MEM_LOG_LEVEL: UCX rejects'
    'UCX_MEM_LOG_LEVEL=req\nUCX_MEM_EVENTS=no' '2: UCX_MEM_EVENTS: UCX keeps its default, because'
    'UCX_MEM_EVENTS="no"' '1: UCX_MEM_EVENTS: UCX rejects'
    'UCX_MEM_EVENTS=no\xc2\xa0' '1: UCX_MEM_EVENTS: UCX rejects'
    'UCX_MEM_CUDA_HOOK_MODE=bistro, reloc' '1: UCX_MEM_CUDA_HOOK_MODE: UCX rejects'
    'UCX_MEM_ALLOC_ALIGN=1KiB' '1: UCX_MEM_ALLOC_ALIGN: UCX rejects'
    'UCX_MEM_BISTRO_GRACE_DURATION=1 ms' '1: UCX_MEM_BISTRO_GRACE_DURATION: UCX rejects'
    'UCX_MEM_BISTRO_GRACE_DURATION=1MS' '1: UCX_MEM_BISTRO_GRACE_DURATION: UCX rejects'
    'UCX_MEM_BISTRO_GRACE_DURATION=1msec' '1: .*: UCX uses "1ms", and memlocus uses "50ms"'
    'export UCX_MEM_EVENTS=no' '1: UCX_MEM_EVENTS: UCX reads the name as "export UCX_MEM_EVENTS"'
    'UCX_MEM_EVENTS=y\nucx_mem_events=n' '2: UCX_MEM_EVENTS: UCX reads the name as "ucx_mem_events"'
    '\n\xef\xbb\xbfUCX_MEM_EVENTS=no' '2: UCX_MEM_EVENTS: UCX reads the name as'
    'UCX_MEM_EVENTS no' '1: UCX_MEM_EVENTS: UCX finds no such setting'
    '# a\rUCX_MEM_EVENTS=no\r' '2: UCX_MEM_EVENTS: UCX finds no such setting'
    'UCX_LOG_FILE=\n UCX_MEM_EVENTS=no' '2: UCX_MEM_EVENTS: the line is indented, .* of UCX_LOG_FILE'
    'UCX_MEM_EVENTS=no\n\tUCX_TLS=self' '2: UCX_MEM_EVENTS: UCX rejects .* an indented line'
    'UCX_MEM_EVENTS=no\n MEMLOCUS_UCX=no' '2: MEMLOCUS_UCX: the line is indented'
    "${long}UCX_MEM_EVENTS=no" '1: UCX_MEM_EVENTS: UCX uses "no", and memlocus uses "yes"'
    '[a]\nproduct name=none such\nUCX_MEM_EVENTS=no' '3: UCX_MEM_EVENTS: UCX uses "no"'
    '[a]\nGPU model=none such\nUCX_MEM_EVENTS=no' '3: UCX_MEM_EVENTS: UCX uses "no"'
    '[a]\nProduct name="*"\nUCX_MEM_EVENTS=no' '3: UCX_MEM_EVENTS: UCX skips this section'
    'UCX_MEM_EVENTS=no\n\0' '1: UCX_MEM_EVENTS: UCX uses "no"'
)

# The settings that UCX shows, in its order.
mapfile -t shared < <(UCX_MEM_BISTRO_GRACE_DURATION=0 "$MLC_CUDA_MPI/bin/ucx_info" -c |
    grep -oE '^UCX_MEM(TYPE_CACHE|_[A-Z_]+)')

# ask DIRECTORY TEXT
# UCX sleeps as it starts, so all the cases run at once.
ask() {
    mkdir "$1" && cd "$1" && printf '%b' "$2" >ucx.conf
    "$memlocus" info --json >info.json 2>/dev/null
    "$memlocus" info >info.txt 2>/dev/null
    "$MLC_CUDA_MPI/bin/ucx_info" -c >ucx.txt 2>&1
}
for ((at = 0; at < ${#cases[@]}; at += 2)); do ask "case$at" "${cases[at]}" & done
for ((at = 0; at < ${#shared[@]}; ++at)); do
    ask "order$at" "$(printf '%s=bad\n' "${shared[@]:at}")" &
done
wait

# named REGEX: the settings whose reason matches.
named() { jq -r --arg why "$1" '.ucx_differences[] | select(.reason | test($why)) | .setting' info.json; }

rejects_what_ucx_rejects() {
    expect_equal "$(named '^UCX rejects' | sed -E 's/^UCX_(MEM_)?//' | sort)" \
        "$(grep -aoP 'Invalid value for \K\w+' ucx.txt | sort -u)"
}

# memlocus reads UCX's own listing, so that both sides are in one spelling. UCX lists a time in
# microseconds, and lists no UCX_MEM_ setting once it has rejected one.
names_what_ucx_lists_differently() {
    local listed
    mapfile -t listed < <(grep -aE '^UCX_MEM(TYPE_CACHE|_[A-Z_]+)=' ucx.txt)
    (cd / && env "${listed[@]}" "$memlocus" info --json) >listed.json
    expect_equal "$(jq -r --slurpfile ucx listed.json '
        def plain: if test("^[0-9.e-]+[mu]s$")
            then (.[:-2] | tonumber) * (if endswith("ms") then 1000 else 1 end) else . end;
        [.ucx_differences[].setting] as $named | .config | to_entries[]
        | .key as $name | $ucx[0].config[$name] as $theirs
        | select($theirs.source == "environment")
        | select(((.value.value | plain) != ($theirs.value | plain)) != ($name | IN($named[])))
        | $name' info.json | grep -vxFf <(named '^UCX rejects') || true)" ""
}

# reads DIRECTORY EXPECTED
reads() {
    cd "$1"
    if [[ $2 ]]; then
        expect_match "$(<info.txt)" "^$PWD/ucx.conf:$2"
    else
        expect_equal "$(named .)$(grep differently info.txt || true)" ""
    fi
    rejects_what_ucx_rejects
    names_what_ucx_lists_differently
}
for ((at = 0; at < ${#cases[@]}; at += 2)); do
    name=${cases[at]/$long/(a long comment)}
    check "${name//#/(hash)}" reads "case$at" "${cases[at + 1]}"
done

stops_where_ucx_stops() {
    ((${#shared[@]} > 10))
    for ((at = 0; at < ${#shared[@]}; ++at)); do
        cd "$scratch/order$at"
        rejects_what_ucx_rejects
        expect_equal "$(named .)" "$(printf '%s\n' "${shared[@]:at}")"
    done
}
check "after a bad value, UCX drops the settings that memlocus says" stops_where_ucx_stops

judges_the_environment() {
    cd case0
    expect_match "$(UCX_MEM_EVENTS=false "$memlocus" info)" '^environment: UCX_MEM_EVENTS: UCX rejects'
    expect_match "$(UCX_MEM_events=no "$memlocus" info)" '^environment: UCX_MEM_EVENTS: UCX finds no'
    cd ../case16
    expect_equal "$(UCX_MEM_EVENTS=y "$memlocus" info --json | jq -c .ucx_differences)" "[]"
}
check "the environment is judged too, and overrides a bad line" judges_the_environment
