#!/usr/bin/env bash
# Fresh processes install the hooks while eight threads allocate. MLC_INSTALL_RACE_RUNS says how many.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
# shellcheck source=test/integration/process/common.sh
. "$source_dir/test/integration/process/common.sh"

# By default 100 on a GPU, and on the simulated driver up to 1,000 within 20 seconds.
runs=${MLC_INSTALL_RACE_RUNS:-1000} deadline=$((SECONDS + 20)) lanes=2
if on_gpu; then runs=${MLC_INSTALL_RACE_RUNS:-100} lanes=6; fi
if on_gpu || [[ ${MLC_INSTALL_RACE_RUNS:-} ]]; then deadline=$((1 << 30)); fi

lane() {
    local seed
    for ((seed = $1; seed < runs && SECONDS < deadline; seed += lanes)); do
        limited "$programs/install_race" "$seed" 2>&1 || echo "seed $seed: status $?"
    done
}

survives() {
    local first
    for ((first = 0; first < lanes; first++)); do lane "$first" >"lane-$first" & done
    wait
    sort lane-* | uniq -c
    expect_match "$(cat lane-*)" "$best_state"
    expect_equal "$(cat lane-* | grep -cvE "$best_state" || true)" 0
}
check "hooks are installed while threads allocate, with no crash, hang or wrong answer" survives
