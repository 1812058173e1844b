#!/usr/bin/env bash
# `memlocus run --check-sync` makes a job right that sends too early, and names the call.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
# shellcheck source=test/support/reports.sh
. "$source_dir/test/support/reports.sh"

faults="[f for f in job['findings'] if f['code'] == 'unsynchronized']"

# names_the_calls SCENARIO "CALL..." [OPTION...]
names_the_calls() {
    reported --check-sync "${@:3}" -- ./job cuda-first "$1"
    holds "{f['call'][4:] for f in $faults} == set('$2'.split())" \
        "all(f['call'] in text_at(f['call_site']) for f in $faults)" \
        "all(f['site']['function'] in ('allocate', 'map_chunk') for f in $faults)" \
        "job['findings'][0]['code'] == 'unsynchronized'"
}

names_the_receives() {
    reported --check-sync -- ./job cuda-first cleared-late
    holds "{f['call'] for f in $faults} == {'MPI_Recv', 'MPI_Irecv', 'MPI_Start'}"
}

finds_nothing() {
    reported --check-sync -- ./job cuda-first "$@"
    holds "not $faults"
}

is_wrong_without() { fails_with 'failed after-side-stream' "${ours[@]}" ./job after-side-stream:send; }

needs_no_other_option() {
    passes "$memlocus" run --check-sync -- ./job after-side-stream:isend
    expect_match "$output" '^unsynchronized: '
    expect_match "$output" '^  call +MPI_Isend at by_isend \(.*actions.c:[0-9]+\)$'
}

spares_a_waiting_kernel() {
    finds_nothing beside-kernel:self
    expect_equal "$(grep -ac 'check-sync: the GPU is still busy .* MPI_Sendrecv goes ahead' <<<"$output")" 2
}

# A transport that knows CUDA fails beside a global capture, so it gets no GPU memory there.
spares_a_capture() {
    finds_nothing beside-capture:send,allreduce beside-global-capture:self,allreduce
    expect_logged 'check-sync: a graph is being captured'
}

test_stack() {
    check "$stack: each early call on a side stream is right, and named" names_the_calls \
        after-side-stream:send,isend,persistent,self,allreduce "Send Isend Startall Sendrecv Allreduce"
    check "$stack: so is one on the default stream" names_the_calls after-default-stream:self Sendrecv
    check "$stack: work that only overlaps raises nothing" finds_nothing beside-brief-kernel:isend,allreduce
    check "$stack: a receive buffer that is still being cleared is named" names_the_receives
    [[ $stack == ucx ]] || return 0
    check "that job is wrong without the option" is_wrong_without
    check "the option alone prints the finding" needs_no_other_option
    check "it works with routing off" names_the_calls after-side-stream:self Sendrecv --no-zero-copy
    MEMLOCUS_CONTEXT_EVENTS=no check "it works without context events" \
        names_the_calls after-side-stream:self Sendrecv
    check "a kernel that waits for the message gets a bounded wait, once" spares_a_waiting_kernel
    check "a capture on another thread survives" spares_a_capture
    check "random calls come out the same" finds_nothing attach-buffer random-messages:40 \
        random-collectives:40 oversized-receives
}

MLC_MPI_STACKS=${MLC_MPI_STACKS:-${stacks[*]}$(on_gpu || echo ' debian-mpich')} on_each_stack test_stack
