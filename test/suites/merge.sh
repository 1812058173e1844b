#!/usr/bin/env bash
# `memlocus report`, on written files and on those of a run.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
not_on_gpu

fixtures=$source_dir/test/tools/report
old=$source_dir/test/compatibility/0.1/rank0.json
make_job() { python3 "$fixtures/ranks.py" "$@"; }
# merged FILTER PATH...
merged() { "$memlocus" report --json "${@:2}" | jq -c "$1"; }

stands_alone() {
    expect_no_match "$(ldd "$memlocus")" 'libdw|libelf|simdjson'
    mkdir alone && cp "$memlocus" alone
    expect_status 1 alone/memlocus report "$old" 2>error
    expect_match "$(<error)" 'memlocus-report: .*libdw-dev and libsimdjson-dev'
    sed 's/libdw\.so/libzz.so/' "$build_dir/src/tools/memlocus-report" >alone/memlocus-report
    chmod +x alone/memlocus-report
    expect_status 1 alone/memlocus report "$old" 2>error
    expect_match "$(<error)" "this machine lacks libzz.so.1. Install elfutils' libdw"
}
check "the command loads none of the libraries, and says what it lacks without them" stands_alone

make_job job 8

merges_findings() {
    expect_equal "$(merged '[.ranks, (.findings[] | [.code, .cost_seconds, .ranks, .worst.rank])]' job)" \
        '[8,["staged",107,8,5],["small-copies",50,1,2],["staged",4,8,0]]'
    expect_equal "$(merged '.transfers | [.by_path.ipc.copies, .by_path.host.bytes / 1048576,
        (.by_site | length), .by_site[0].by_path.host.copies, .by_region.app.ipc.copies]' job)" \
        '[512,107,16,107,8]'
}
check "findings merge by code and site, worst first, and transfers add up" merges_findings

death_leads() {
    jq '.rank = 8 | .findings = [{code: "cpu-access", cost: 0}]' "$old" >death.json
    expect_equal "$(merged '.findings[0].code' job death.json)" '"cpu-access"'
    expect_equal "$("$memlocus" report death.json | grep -A2 ^cpu-access | xargs)" "cpu-access on rank 8"
}
check "a death comes before any delay" death_leads

names_outliers() {
    local text
    text=$("$memlocus" report job)
    expect_match "$text" '^  staged +rank 5 on app1: 100.0 MiB, against a median of 1.0 MiB$'
    expect_match "$text" '^  ended +rank 3: signal 15$'
    expect_match "$text" '^  ended +ranks 0-2, 4-7: exit$'
    expect_equal "$(merged '[.measures[].outliers[].rank] | unique' job)" '[5]'
    expect_equal "$(merged '[.measures[].outliers[]]' job/*rank[0-4].*)" '[]'
}
check "outliers are named, and ranks that are alike are not" names_outliers

keeps_the_peak() {
    expect_equal "$(merged '.memory_over_time | [(map(.[1]) | max / 1048576), last[0], length]' job)" \
        '[12700,127,255]'
}
check "memory over time keeps the peak, though later ranks run longer" keeps_the_peak

notes_gaps() {
    expect_equal "$(merged '[.ranks, .notes[0]]' job/*rank[0347].*)" \
        '[4,"no report from ranks 1-2, 5-6"]'
    expect_equal "$(merged .ranks job ./job job/*rank1.*)" 8
    expect_match "$(merged .notes job "$old")" 'several reports from rank 0:'
}
check "missing and repeated ranks are noted, and a file counts once" notes_gaps

# run_of NAME START HOST ON_NODE RANK...
run_of() {
    local rank
    for rank in "${@:5}"; do
        jq --arg name "$1" --argjson start "$2" --arg host "$3" --arg node "$4" --argjson rank "$rank" \
            '.job = {name: $name, on_node: $node, started: $start, seconds: 5} | .host = $host | .rank = $rank' \
            job/*rank0.* >"$(mktemp -p runs)"
    done
}

tells_runs_apart() {
    mkdir runs
    run_of "" 1000 a 1 0 1 && run_of "" 1001 b 1 2
    run_of "" 1002 a 2 0 && run_of "" 1003 b 2 1 # beside the first
    run_of "" 5000 c 1 3
    run_of same 6000 a 3 0 && run_of same 6000 b 3 1
    run_of same 7000 a 4 0 && run_of same 7000 b 4 1 2 3
    expect_equal "$(merged '[., .earlier_jobs[] | [.ranks, .job.started, .job.seconds]]' runs "$old")" \
        '[[4,7000,5],[2,6000,5],[1,5000,5],[2,1002,6],[3,1000,6],[1,null,null]]'
    "$memlocus" report --html=runs.html runs
    expect_equal "$(grep -c '^<h1>' runs.html)" 5
    expect_match "$(<runs.html)" '^<title>memlocus report: 4 ranks of app, 1970-01-01 01:56:40 UTC<'
}
check "runs are told apart, with or without a launcher's name for them" tells_runs_apart

reads_old_files() {
    expect_equal "$(merged '[.ranks, .findings[].code, .measures.peak_device_bytes.most]' "$old")" \
        '[1,"not-zero-copy",2097152]'
    expect_match "$("$memlocus" report "$old")" 'cure +allocate it with mlc_pool_alloc'
    expect_match "$("$memlocus" report "$old")" 'transfers are unknown for 1 '
    expect_equal "$(merged '[.ranks, .transfers.ranks]' job "$old")" '[9,8]'
    "$memlocus" report --html=old.html "$old"
    expect_equal "$(grep -c 'None was recorded' old.html)" 2
}
check "0.1's files merge, alone and among newer ones" reads_old_files

unwatched_is_unknown() {
    jq '.transfers.watched = false' job/*rank0.* >unwatched.json
    expect_match "$("$memlocus" report unwatched.json)" 'transfers are unknown for 1 '
}
check "transfers that were not watched are unknown, not nothing" unwatched_is_unknown

skips_bad_files() {
    local one=job/memlocus.rank5.1005.json file
    mkdir bad
    head -c 5000 $one >bad/torn.json
    : >bad/empty.json
    echo '[1, 2]' >bad/foreign.json
    echo '== memlocus report: rank 0' >bad/text.txt
    jq '.schema_version = 2' $one >bad/newer.json
    jq '.findings[1].cost_seconds = "much"' $one >bad/mistyped.json
    jq '.memory_over_time[0][0] = -1' $one >bad/negative.json
    "$memlocus" report --json job >bad/merged.json
    mkfifo bad/pipe.json
    ln -s nowhere bad/dangling.json
    echo '[{"ph": ' >bad/memlocus.rank0.1.timeline.json
    merged 'del(.skipped)' job bad >got 2>error
    expect_equal "$(<got)" "$(merged 'del(.skipped)' job)"
    for file in torn empty foreign text newer mistyped negative merged pipe dangling; do
        expect_match "$(<error)" "^memlocus: skipped bad/$file\.[a-z]+: ."
    done
    expect_equal "$(wc -l <error)" 10
    expect_match "$(<error)" 'mistyped.json: its member "cost_seconds" has the wrong type$'
    expect_status 1 "$memlocus" report --html=none.html bad
    test ! -e none.html
}
check "a torn or foreign file is named and adds nothing; a timeline is passed over" skips_bad_files

refuses_mistakes() {
    expect_status 2 "$memlocus" report
    expect_status 2 "$memlocus" report --html job
    expect_status 2 "$memlocus" report --jason job
    expect_status 1 "$memlocus" report job absent
    expect_status 1 "$memlocus" report --html=/dev/full job
    expect_status 1 "$memlocus" report job >/dev/full
}
check "a mistake in the command line, or output that is lost, fails" refuses_mistakes

spares_its_inputs() {
    local one=spared/memlocus.rank5.1005.json page
    cp -r job spared
    echo '[]' >spared/memlocus.rank0.1.timeline.json
    echo '== memlocus report: rank 0' >spared/text.txt
    cp -r spared before
    ln -s $one symbolic.html
    ln $one hard.html
    for page in $one "$PWD/spared/../$one" symbolic.html hard.html; do
        expect_status 2 "$memlocus" report --html="$page" $one 2>error
        expect_match "$(<error)" 'would overwrite the input'
        expect_status 2 "$memlocus" report --json --html="$page" spared
    done
    expect_status 2 "$memlocus" report --html=$one symbolic.html
    expect_status 2 "$memlocus" report --html=spared/text.txt spared
    expect_status 2 "$memlocus" report --html=spared/memlocus.rank0.1.timeline.json spared
    diff -r before spared
    for page in first again; do "$memlocus" report --html=spared/page.html spared; done
}
check "--html overwrites no input, by any name; an earlier page it does" spares_its_inputs

names_stay_text() {
    local name=$'<script>&"\'{}%s\e[2J\n\xe2\x80\xae' file
    make_job marked 8 "$name"
    touch "marked/$name"$'\xff'
    "$memlocus" report marked >out.txt 2>out.error
    "$memlocus" report --json --html=out.html marked >out.json
    for file in out.*; do
        expect_equal "$file $(grep -c $'\e\\|\xe2\x80\xae\\|\xff' "$file")" "$file 0"
    done
    expect_equal "$(jq -r '.findings[0].cure' out.json)" "cure $name"
    expect_match "$(<out.txt)" 'cure +cure <script>.*\\x1b\[2J\\x0a'
    expect_match "$(<out.html)" '<td>cure &#60;script&#62;&#38;&#34;&#39;\{\}%s'
    expect_equal "$(grep -ciE '<script|src=|href=|url\(' out.html)" 0
    expect_equal "$(grep -c '<svg' out.html) $(grep -c '<polyline' out.html)" "2 2"
}
check "markup and control characters stay text, in all three forms" names_stay_text

# finds_the_line COMPILER_FLAG...
finds_the_line() {
    local line
    line=$(grep -n '// the site' "$fixtures/site.c" | cut -d: -f1)
    cc -g "$@" -Wl,--build-id=0x0123abcd -o site "$fixtures/site.c" -ldl
    jq --argjson site "$("$PWD/site")" '.findings = [{code: "staged", site: $site}]' "$old" >site.json
    expect_equal "$(merged '.findings[0].site | [.function, .file, .line]' site.json)" \
        "[\"make_halo\",\"$fixtures/site.c\",$line]"
    expect_match "$("$memlocus" report site.json)" "allocated at +make_halo \(.*site.c:$line\)"
    expect_match "$("$memlocus" report site.json)" "called from +main \(.*site.c:$((line + 3))\)"
}
check "a site is the program's own line, past MPI and the CUDA runtime" finds_the_line -O2 -fPIE -pie
check "so it is at a fixed address, without optimisation" finds_the_line -O0 -no-pie

does_without_an_index() {
    objcopy --remove-section .debug_aranges site
    expect_equal "$(merged .findings[0].site.function site.json)" '"make_halo"'
    strip --strip-debug site
    expect_equal "$(merged '.findings[0].site | [.function, .line]' site.json)" '["main",null]'
}
check "a program without an index of addresses has lines, and one without lines has names" \
    does_without_an_index

checks_the_build() {
    cc -g -O0 -no-pie -Wl,--build-id=0x99999999 -o site "$fixtures/site.c" -ldl
    expect_equal "$(merged '[.findings[0].site | .. | .line? // empty]' site.json)" '[]'
    expect_match "$("$memlocus" report site.json)" 'site: it is not the build that ran'
}
check "a program that was built again gives no line, and says why" checks_the_build

merges_a_run() {
    local rank
    for rank in 0 1; do
        OMPI_COMM_WORLD_RANK=$rank "$memlocus" run --report=json --timeline --report-dir=run -- \
            "$build_dir/test/report/workload" $'<b>\xff'
    done
    expect_equal "$(merged '[.ranks, .skipped, .measures.peak_device_bytes.most]' run)" \
        "$(jq -c '[2, [], .memory.by_kind.device.peak_bytes]' run/*rank0.*[0-9].json)"
}
check "what ranks write merges" merges_a_run
