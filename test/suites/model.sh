#!/usr/bin/env bash
# The lock-free protocols and the life of a record, checked by spin, and the orderings that they
# assume, by ThreadSanitizer.
# Each check is also shown to fail when what it checks is broken.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
not_on_gpu

here=$source_dir/test/track

build_verifier() {
    spin -a "$here/$1.pml"
    gcc -w -DSAFETY -DNOREDUCE "${@:2}" -o "${1##*/}" pan.c
}

# verify MODEL FLAW REGEX
verify() {
    local report
    report=$(FLAW=$2 "./$1" -n -w20)
    grep 'states, stored' <<<"$report"
    expect_match "$report" "$3"
    [[ $report != *"too small"* ]]
}

for model in readers leaves; do
    check "$model: the model compiles" build_verifier $model
    check "$model: every interleaving is right" verify $model none 'errors: 0$'
    while read -r flaw; do
        check "$model: ${flaw//_/ } is caught" verify $model "$flaw" '^pan:1: assertion violated'
    done < <(grep -v '^#define' "$here/$model.pml" | grep -oP 'FLAW\(\K\w+' | sort -u)
done

# holds SCENARIO
# Keeps the edges that it took.
holds() {
    SCENARIO=$1 FLAW=none ./records -n -w20 >report
    grep 'states, stored\|^pan:1' report
    expect_match "$(<report)" 'errors: 0$'
    expect_status 1 grep 'too small\|not completed' report
    sed -n 's/^edge //p' report >>edges
}

# violates FLAW SCENARIO PROPERTY
violates() {
    expect_match "$(FLAW=$1 SCENARIO=$2 ./records -n -w20)" "^pan:1: assertion violated $3 "
}

# In both comparisons, < marks what only the source has, and > what only the model has.
reaches_the_states_of_the_source() {
    diff <(sed -n '/^enum class State /,/^};/p' "$source_dir/src/track/record.hpp" |
        sed 's|//.*||' | grep -oP '\bk[A-Z]\w*' | sort) <(tr ' ' '\n' <edges | sort -u)
    [[ -s edges ]]
}

takes_the_edges_of_the_source() {
    diff <(sed -n '/bool is_edge(.*{$/,/^}/p' "$source_dir/src/track/record_states.cpp" |
        sed 's|//.*||' | grep -oP '\b(case )?k[A-Z]\w*' |
        awk '$1 == "case" { from = $2; next } { print from, $1 }' | sort) <(sort -u edges)
    [[ -s edges ]]
}

# P_REVERSE tries the reader first, so a wrong answer is reported before its consequences.
check "records: the model compiles" build_verifier model/records -DPRINTF -DP_REVERSE
while read -r scenario; do
    check "records: ${scenario//_/ }: every interleaving is right" holds "$scenario"
done < <(grep -oP ':: SCENARIO\(\K\w+' "$here/model/records.pml")
check "records: every state of the source is reached" reaches_the_states_of_the_source
check "records: exactly the edges of the source are taken" takes_the_edges_of_the_source
while IFS='(), ' read -r _ flaw scenario property; do
    check "records: flaw \"${flaw//_/ }\" is caught" violates "$flaw" "$scenario" "$property"
done < <(grep '^PLANTED' "$here/model/flaws.pml")

# publishes STATUS [HEADER ORDER]
# Runs publication.cpp, with that memory order in that header relaxed.
publishes() {
    rm -rf base && mkdir base
    (($# == 1)) || sed "s/memory_order_$3/memory_order_relaxed/" "$source_dir/src/base/$2" >"base/$2"
    g++ -std=c++20 -fsanitize=thread -pthread -I. -I"$source_dir/src" -o publication \
        "$here/publication.cpp" "$source_dir"/src/base/mutex.cpp
    TSAN_OPTIONS=exitcode=66:symbolize=0 expect_status "$1" ./publication 2>report
}
check "Shared and Mutex order the plain data that they publish" publishes 0
for header in shared.hpp mutex.hpp; do
    for order in acquire release; do
        check "$header without its $order is caught" publishes 66 $header $order
    done
done
