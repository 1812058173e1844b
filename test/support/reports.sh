# shellcheck shell=bash disable=SC2154
# For suites that read the reports of jobs; source it after suite.sh.

# shellcheck source=test/support/routing.sh
. "$source_dir/test/support/routing.sh"

# reported [OPTION...] -- COMMAND...
# The options are for `memlocus run`. Leaves the two ranks' reports in job.0 and job.1, the merged
# one in job.job, and what was printed in $output.
reported() {
    local rank
    rm -rf reports
    passes "$memlocus" run --report=json --report-dir=reports "$@"
    for rank in 0 1; do cat reports/memlocus.rank$rank.*[0-9].json >job.$rank; done
    "$memlocus" report --json reports >job.job
}

# holds EXPRESSION...
holds() { python3 -S "$source_dir/test/report/claims.py" job "$@"; }
