# shellcheck shell=bash disable=SC2154
# For the suites that run job.c; source it after suite.sh.

# shellcheck source=test/support/modes.sh
. "$source_dir/test/support/modes.sh"
# shellcheck source=test/support/mpi.sh
. "$source_dir/test/support/mpi.sh"

unset CUDA_DEVICE_MAX_CONNECTIONS # or a held stream would hold the others
programs=$scratch
# shellcheck disable=SC2034
pools=(async per-thread own-pool)

# choose STACK
# Chooses the stack and builds the job for it, or skips and fails.
choose() {
    use_stack "$1" >missing || { skip "zero-copy on $1" "$(<missing)" && return 1; }
    program=$programs/job-${mpi_prefix##*/}
    [[ -e $program ]] || check "the job builds for $1" build_with_static_runtime "$program" -O2 \
        -D_GNU_SOURCE -Wall -Wextra -Werror "$source_dir"/test/zero_copy/mpi/*.c
}

# job_under "HOW..." PATH SCENARIO...
# Runs the job, and leaves what it printed in $output. HOW is stock, plain or zero-copy: one word
# for every rank, or one for each.
# The ranks do not get the variable that $FORGET names.
job_under() {
    # shellcheck disable=SC2016
    output=$(stack_run "HOW=$1" "COMMAND=$memlocus" bash -c '
        read -ra how <<<"$HOW"
        unset "${FORGET:-FORGET}"
        case ${how[${OMPI_COMM_WORLD_RANK:-$PMI_RANK} % ${#how[@]}]} in
            stock) exec "$@" ;;
            plain) exec "$COMMAND" run -- "$@" ;;
            zero-copy) exec "$COMMAND" run --zero-copy -- "$@" ;;
        esac' rank "$program" "${@:2}" 2>&1 | tr -d '\0')
}

# delivers "HOW..." PATH SCENARIO...
delivers() {
    job_under "$@" && [[ $output == *"all delivered"* ]] && return
    tail -n 30 <<<"$output"
    return 1
}

# fails_with EXTENDED_REGEX "HOW..." PATH SCENARIO...
fails_with() {
    if job_under "${@:2}"; then echo "the job succeeded: $output" && return 1; fi
    expect_match "$output" "$1"
}
