#!/usr/bin/env bash
# test/run itself: a runner that overlooks a failure would hide every other suite's.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
not_on_gpu

# The summary that automake's driver arrives at for sample.sh, in the words of test/run.
automake_summary() {
    sh "$source_dir/build-aux/tap-driver.sh" --test-name sample --log-file sample.log \
        --trs-file sample.trs -- "$source_dir/test/run" --build . --tap "$@" ./sample.sh >/dev/null
    awk '$1 == ":test-result:" { count[$2]++ }
         END {
             printf "%d passed, %d failed", count["PASS"], count["FAIL"] + count["ERROR"]
             print count["SKIP"] ? ", " count["SKIP"] " skipped" : ""
         }' sample.trs
}

# judged SUMMARY BODY [OPTION...]
# A suite with that body ends with that line, and `make check` would count the same.
judged() {
    local output status=0
    printf '. %q\n%s\n' "$source_dir/test/support/suite.sh" "$2" >sample.sh
    output=$("$source_dir/test/run" --build . "${@:3}" ./sample.sh) || status=$?
    expect_equal "${output##*$'\n'}" "$1"
    if [[ $1 == *" 0 failed"* ]]; then expect_equal $status 0; else expect_equal $status 1; fi
    expect_equal "$(automake_summary "${@:3}")" "$1"
}

export CI=false
check "results of several programs add up" judged "3 passed, 0 failed" \
    'check a true; gtest b /bin/sh -c "echo 1..2; echo ok 1 - c; echo ok 2 - d"'
check "any line of a check can fail it" judged "0 passed, 1 failed" \
    'f() { false; true; }; check a f'
check "a check's output is not taken for TAP" judged "1 passed, 0 failed" 'check a echo not ok'
check "a failure's name cannot excuse it" judged "0 passed, 1 failed" 'check "a # TODO" false'
check "a short plan fails" judged "1 passed, 1 failed" 'echo 1..2; echo ok'
check "a silent suite fails" judged "0 passed, 1 failed" ''
check "a suite's exit status counts" judged "1 passed, 1 failed" 'check a true; exit 3'
check "a crash after the last test fails" judged "1 passed, 1 failed" \
    'gtest a /bin/sh -c "echo 1..1; echo ok 1 - b; kill -SEGV \$\$"'
check "a program with no tests fails" judged "0 passed, 1 failed" 'gtest a /bin/echo 1..0'
check "a hang fails" judged "0 passed, 1 failed" 'sleep 60' --time-limit 1
check "skips are counted apart" judged "0 passed, 0 failed, 1 skipped" 'skip a "no reason"'
export CI=true
check "in CI only the lack of a GPU excuses a skip" judged "0 passed, 1 failed, 1 skipped" \
    'skip a "no reason"; skip b "needs a GPU"'
export UCX_MEM_EVENTS=no MEMLOCUS_UCX=no
check "the user's settings do not reach a suite" judged "2 passed, 0 failed" \
    'check a expect_status 1 printenv UCX_MEM_EVENTS; check b expect_status 1 printenv MEMLOCUS_UCX'

sample=$build_dir/test/support/needs_sample

# runs FIXTURES [VARIABLE=VALUE...]: just those fixtures of needs_sample.cpp run, and they pass.
runs() {
    env "${@:2}" "$sample" >results || { cat results && false; }
    expect_equal "$(grep -oP '^ok \d+ - \K\w+' results | sort | xargs)" "$1"
}
check "a fixture that is listed nowhere runs" runs "Alone NewDriver OnlySim Unlisted"
check "a fixture runs in the modes that it names" runs "Alone NewDriver OnlySim Unhooked Unlisted" \
    UCX_MEM_CUDA_HOOK_MODE=none
check "a fixture for the simulation does not run on a GPU" runs "Alone NewDriver Unlisted" MLC_GPU=yes
check "a fixture does not run on too old a driver" runs "Alone OnlySim Unlisted" MLC_SIM_VERSION=12020
check "a filter selects among the fixtures that can run" runs "Alone Unlisted" 'GTEST_FILTER=Un*:A*'
check "a filter can leave fixtures out" runs "NewDriver Unlisted" 'GTEST_FILTER=-A*:*Sim.*'
check "a name may hold the separators of a filter" runs "Alone Dashed NewDriver OnlySim Unlisted" \
    SAMPLE_DASHES=yes
check "a crash in a fixture's own process fails the program" \
    expect_status 137 env SAMPLE_CRASHES=yes "$sample"
check "needs for a fixture that does not exist fail the program" \
    expect_status 2 env SAMPLE_MISSPELLS=yes "$sample"
