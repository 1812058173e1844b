#!/usr/bin/env bash
# The lock-free protocols, checked by spin, and the orderings that they assume, by ThreadSanitizer.
# Each check is also shown to fail when what it checks is broken.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
not_on_gpu

here=$source_dir/test/track

build_verifier() {
    spin -a "$here/$1.pml"
    gcc -w -DSAFETY -DNOREDUCE -o "$1" pan.c
}

# verify MODEL FLAW REGEX
verify() {
    local report
    report=$(FLAW=$2 "./$1" -n -w20)
    grep 'states, stored' <<<"$report"
    expect_match "$report" "$3"
    [[ $report != *"too small"* ]]
}

for model in readers leaves ledger; do
    check "$model: the model compiles" build_verifier $model
    check "$model: every interleaving is right" verify $model none 'errors: 0$'
    while read -r flaw; do
        check "$model: ${flaw//_/ } is caught" verify $model "$flaw" '^pan:1: assertion violated'
    done < <(grep -v '^#define' "$here/$model.pml" | grep -oP 'FLAW\(\K\w+' | sort -u)
done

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
