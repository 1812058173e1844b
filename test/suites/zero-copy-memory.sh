#!/usr/bin/env bash
# Under --zero-copy, memory that was sent is given back. Nothing else may be using the GPU.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
# shellcheck source=test/zero_copy/mpi/common.sh
. "$source_dir/test/zero_copy/mpi/common.sh"

for name in ucx ob1; do
    choose "$name" || continue
    check "$name: under 64 MiB stay held once every rank has freed and synchronised" \
        delivers zero-copy ipc {many,larger}:{malloc,async,own-pool,vmm}
    check "$name: stock holds on to what was sent" \
        fails_with 'was not given back' stock ipc many:malloc
    check "$name: 60% of the device can be sent from, freed and allocated again" \
        delivers zero-copy ipc most:{malloc,async}
    check "$name: a peer's free holds up no launch beside a long kernel" \
        delivers zero-copy ipc long-kernel:{malloc,async,vmm}
done
if choose ucx; then
    check "ucx: stock cannot allocate those 60% again" \
        fails_with 'failed: cudaMalloc' stock ipc most:malloc
fi
