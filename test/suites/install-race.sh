#!/usr/bin/env bash
# Fresh processes install the hooks while eight threads allocate.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
# shellcheck source=test/integration/process/common.sh
. "$source_dir/test/integration/process/common.sh"

# MLC_INSTALL_RACE_RUNS says how many: by default 100 on a GPU, and on the simulated driver up to
# 1,000 within 20 seconds.
runs=${MLC_INSTALL_RACE_RUNS:-1000} deadline=$((SECONDS + 20)) parallel=2
if on_gpu; then runs=${MLC_INSTALL_RACE_RUNS:-100} parallel=6; fi
if on_gpu || [[ ${MLC_INSTALL_RACE_RUNS:-} ]]; then deadline=$((1 << 30)); fi

# run_seeds_from FIRST: one of the parallel loops.
run_seeds_from() {
    local seed
    for ((seed = $1; seed < runs && SECONDS < deadline; seed += parallel)); do
        limited "$programs/install_race" "$seed" 2>&1 || echo "seed $seed: status $?"
    done
}

survives() {
    local first
    for ((first = 0; first < parallel; first++)); do run_seeds_from "$first" >"results-$first" & done
    wait
    sort results-* | uniq -c
    expect_match "$(cat results-*)" "$best_state"
    expect_equal "$(cat results-* | grep -cvE "$best_state" || true)" 0
}
check "hooks are installed while threads allocate, with no crash, hang or wrong answer" survives
