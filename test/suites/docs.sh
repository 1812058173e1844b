#!/usr/bin/env bash
# The manual's samples work, its figures are the measured ones, and its links and names lead
# somewhere. CONTRIBUTING.md says how each kind of sample is tried.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
not_on_gpu
# shellcheck source=test/docs/samples.sh
. "$source_dir/test/docs/samples.sh"

pages=("$source_dir"/*.md "$source_dir"/docs/*.md "$source_dir"/docs/dev/*.md "$source_dir/test/README.md")
links=$source_dir/test/docs/links.py

# ---- Samples ----

check "the samples' programs build" prepare_samples

# The man page's examples, as a page of samples.
# shellcheck disable=SC2016 # backquotes are Markdown's
sed -n '/^\.EX/,/^\.EE/ { s/\\-/-/g; s/^\.EX/```sh/; s/^\.EE/```/; p }' \
    "$source_dir/docs/memlocus.1" >memlocus.1

for page in "$source_dir/README.md" "$source_dir"/docs/*.md "$source_dir"/docs/dev/settings.md "$scratch/memlocus.1"; do
    name=${page##*/}
    if [[ $name =~ ^(install|cluster|python)\.md$ ]] || ! grep -qE '^\s*(```|~~~)' "$page"; then
        continue
    elif [[ -z ${MLC_CUDA_MPI:-} ]] && grep -qE '^(\$ )?(.*/app|mpirun|```ini)' "$page"; then
        skip "the samples of $name work" "needs MLC_CUDA_MPI"
    else
        check "the samples of $name work" try_page "$page"
    fi
done

# refuses TEXT MESSAGE
refuses() {
    local status
    printf '%b\n' "$1" >bad.md
    set +e
    trap - ERR
    (set -e && try_page "$PWD/bad.md") >said 2>&1
    status=$?
    set -e
    ((status != 0))
    expect_match "$(<said)" "$2"
}
# shellcheck disable=SC2016 # backquotes are Markdown's
{
    check "a sample with no language fails" refuses '```\ntrue\n```' 'no way to try'
    check "a sample in a new language fails" refuses '- a\n  ```json\n  {}\n  ```' 'no way to try'
    check "a failing command fails" refuses '```sh\nmemlocus nothing\ntrue\n```' 'no command'
    check "wrong output fails" refuses '```console\n$ echo a b\na...c\n```' 'does not match'
    check "C that does not compile fails" refuses '```c\nint a = b;\n```' 'error'
    check "a file that no sample uses fails" refuses '```sh file=a.sh\ntrue\n```' 'no later sample'
    check "a slow command that nothing runs fails" \
        refuses '```sh run-by=.ci/run\nmake nothing\n```' 'does not run'
    [[ -z ${MLC_CUDA_MPI:-} ]] || check "a ucx.conf that UCX rejects fails" \
        refuses '```ini\nUCX_MEM_EVENTS=true\n```' 'UCX rejects'
}

# ---- Figures ----

samples=$source_dir/docs/performance.json

# published DIRECTORY SAMPLES...
published() {
    mkdir "$1" && cp -r "$source_dir"/{README.md,docs} "$1"
    "$source_dir/contrib/bench/publish" --docs "$1/docs" "${@:2}"
}

figures_are_the_samples() {
    published same "$samples"
    diff same/README.md "$source_dir/README.md"
    diff -r same/docs "$source_dir/docs"
    grep -qF "$(jq -r '.machine.GPU | split(",")[0]' "$samples")" same/docs/performance.md
    jq '.samples["messages/ob1/start/memlocus"] = [1, 12345, 99999]' "$samples" >other.json
    published other other.json
    expect_match "$(<other/README.md)" 'pml ob1. \| [0-9.]+ ms \|  \| 12,345 ms \|'
}
check "the figures in the README and the docs are those of performance.json" figures_are_the_samples

no_other_figures() {
    expect_no_match "$(sed '/<!-- contrib\/bench\/publish/,/<!-- end of figures/d' "$source_dir/README.md")" \
        '[0-9] ?(ns|us|ms|s|x|times|%)(\W|$)'
}
check "the README has no figure outside that table" no_other_figures

a_second_run_fills_in() {
    # The published figures may themselves come from two runs.
    jq '.machine |= with_entries(select(.key | startswith("Filled in") | not))
        | .samples |= with_entries(select(.key | startswith("footprint/1") | not))' \
        "$samples" >partial.json
    published filled partial.json "$samples"
    expect_match "$(<filled/docs/dev/benchmarks.md)" '^- Filled in from another run \(.footprint.\)'
    diff -I '^- Filled in' {"$source_dir",filled}/docs/dev/benchmarks.md
}
check "a second run fills in what the first left out" a_second_run_fills_in

# ---- Links and names ----

check "every link leads to a file, and to a heading in it" python3 "$links" "${pages[@]}"

finds_broken_links() {
    # shellcheck disable=SC2016 # backquotes are Markdown's
    printf '%s\n' '# A `--b`, c' '```' '# d' '```' '[1](#a---b-c) [2](#d) [3](none.md) [4](a.md#e)' >a.md
    expect_status 1 python3 "$links" a.md >broken
    expect_equal "$(xargs <broken)" "a.md: #d a.md: none.md a.md: a.md#e"
}
check "a broken link is found" finds_broken_links

names_exist() {
    grep -rohP '\b(mlc|MLC|MEMLOCUS)_\w+' "$source_dir"/{src,test,contrib} --exclude='*.md' |
        sort -u >known
    expect_equal "$(grep -ohP '\b(mlc|MLC|MEMLOCUS)_\w*[^\W_]\b' "${pages[@]}" | sort -u |
        comm -23 - known)" ""
}
check "every function, constant and setting that the manual names exists" names_exist

# lists INDEX DIRECTORY
lists() {
    local page
    for page in "$source_dir/$2"/*.md; do expect_match "$(<"$source_dir/$1")" "\($2/${page##*/}\)"; done
}
check "the README lists every page of the manual" lists README.md docs
check "CONTRIBUTING.md lists every page for developers" lists CONTRIBUTING.md docs/dev
