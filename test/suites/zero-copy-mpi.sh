#!/usr/bin/env bash
# Under --zero-copy, stock MPIs deliver pool and VMM memory by IPC. Only the simulated driver can
# tell which path a message took; on a GPU these check the data.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
# shellcheck source=test/zero_copy/mpi/common.sh
. "$source_dir/test/zero_copy/mpi/common.sh"

# at_random SEED "HOW..."
at_random() { MLC_TEST_SEED=$1 ranks=3 delivers "$2" any random; }

# reported "HOW..." EXTENDED_REGEX...
reported() {
    local directory pattern
    directory=$(mktemp -d)
    MEMLOCUS_REPORT=text MEMLOCUS_REPORT_DIR=$directory delivers "$1" any send:async send:vmm
    for pattern in "${@:2}"; do expect_match "$(cat "$directory"/memlocus.rank0.*.txt)" "$pattern"; done
}

needs_a_word_under_an_unknown_launcher() {
    local -x FORGET=OMPI_COMM_WORLD_LOCAL_SIZE
    delivers zero-copy staged send:vmm
    MEMLOCUS_ZERO_COPY_ALL_RANKS=yes delivers zero-copy ipc send:vmm
}

no_thread_or_socket_without_the_flag() {
    local how
    declare -A counted
    for how in stock plain zero-copy; do
        delivers $how any send:async count
        counted[$how]=$(grep -a sockets <<<"$output")
    done
    expect_equal "${counted[plain]}" "${counted[stock]}"
    [[ ${counted[zero-copy]} != "${counted[stock]}" ]]
}

works_on_a_tuned_mpi() {
    local settings path=ipc
    read -ra settings < <(PYTHONPATH=$source_dir/contrib/bench python3 -B -c \
        "from harness.tuning import TUNED; print(*TUNED['$stack'])")
    export "${settings[@]}"
    [[ $stack != ompi4 ]] || path=any # its tuning turns IPC off
    delivers zero-copy $path "${pools[@]/#/send:}"
    delivers zero-copy any send:vmm
    delivers plain any "${pools[@]/#/send:}" send:vmm
}

for name in "${stacks[@]}"; do
    choose "$name" || continue
    in_background check "$name: pool memory goes by IPC" \
        delivers zero-copy ipc "${pools[@]/#/send:}"
    in_background check "$name: a pool that was trimmed sends new data" \
        delivers zero-copy ipc trim:async
    in_background check "$name: the settings that make stock fast do no harm" works_on_a_tuned_mpi
    if [[ $name == mvapich ]]; then
        in_background check "$name: stock crashes on pool memory" \
            expect_crash job_under stock any send:async
    elif ! on_gpu; then
        in_background check "$name: stock stages pool and VMM memory" \
            delivers stock staged send:async send:own-pool send:vmm
    fi
    [[ $name != mvapich ]] || continue
    in_background check "$name: VMM memory goes by IPC across chunks, growth and remapping" \
        delivers zero-copy ipc send:vmm grow remap replace
    [[ $name != ompi4 ]] || continue

    in_background check "$name: under an unknown launcher, it does so only if the user vouches" \
        needs_a_word_under_an_unknown_launcher
    in_background check "$name: VMM memory is staged if a rank lacks the flag" \
        delivers "zero-copy plain" staged send:vmm
    in_background check "$name: the report names the parts, and no buffer that they serve" \
        reported zero-copy '^zero-copy frees, .* pools, .* vmm: in effect$' 'go zero-copy: 0$'
    in_background check "$name: the report says which rank keeps VMM memory from IPC" \
        reported "zero-copy plain" '^zero-copy vmm: not in effect \(local rank 1 ' \
        'reason: memory from cuMemMap'
    in_background check "$name: three ranks that act at random deliver everything" \
        at_random 1 zero-copy
    in_background check "$name: so they do if one lacks memlocus" \
        at_random 2 "zero-copy zero-copy stock"
    in_background check "$name: so they do if one lacks the flag" \
        at_random 3 "plain zero-copy zero-copy"
    in_background check "$name: without the flag there is no thread and no socket" \
        no_thread_or_socket_without_the_flag
done
wait
