#!/usr/bin/env bash
# Before mlc_init and after mlc_finalize, around main, across dlclose and fork, and in signals.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
# shellcheck source=test/integration/process/common.sh
. "$source_dir/test/integration/process/common.sh"

check "lookups work before mlc_init and after mlc_finalize, quietly" \
    prints_only '^$' "$programs/lifetime" outside-init
check "static objects call before main and after the driver has gone, quietly" \
    prints_only '^outlived the driver$' "$programs/lifetime" static-objects
check "the hooks outlive a dlclose of the library" \
    prints_only "$best_state" "$programs/lifetime" closed "$shared_library"
check "the hooks outlive a dlclose of a plugin that embeds memlocus" \
    prints_only "$best_state" "$programs/lifetime" closed "$libraries/libembedder.so"
check "a child forked before cuInit uses CUDA as usual" \
    prints_only "$best_state" "$programs/forks" before-cuda 1

check "so it does in mode none" \
    prints_only '^none: UCX' UCX_MEM_CUDA_HOOK_MODE=none "$programs/forks" before-cuda 1

# inherits WHEN [VARIABLE=VALUE...]
inherits() { prints_only '^$' "${@:2}" "$programs/forks" after-unseen-cuda "$1"; }
for setting in UCX_MEM_CUDA_HOOK_MODE=none UCX_MEM_EVENTS=no; do
    check "with $setting, a child does not take its parent's GPU memory for host memory" \
        inherits early "$setting"
done
check "nor does one whose parent never called memlocus" inherits never UCX_MEM_CUDA_HOOK_MODE=none
check "nor does one that loads memlocus itself" \
    inherits "$libraries/libembedder.so" UCX_MEM_CUDA_HOOK_MODE=none
check "nor does one that installs the hooks itself" inherits never

# forks_during_allocation MODE CHILDREN
forks_during_allocation() {
    check "a child forked during allocation inherits no lock and calls no CUDA, in mode $1" \
        prints_only '^$' "UCX_MEM_CUDA_HOOK_MODE=$1" "$programs/forks" during-allocation "$2"
}
if on_gpu; then forks_during_allocation bistro 10 && exit; fi
for mode in bistro reloc none; do forks_during_allocation "$mode" 60; done

check "a child forked during lookups without a driver can use the loader" \
    prints_only '^$' "$programs/forks" during-driverless-lookups 60
check "so can one forked while another thread opens a library" \
    prints_only '^$' "$programs/fork_in_load"
check "so it can under the MPI adapter" prints_only '^$' \
    "LD_PRELOAD=$build_dir/src/adapter/.libs/libmemlocus-mpi.so" "$programs/fork_in_load"
check "a child forked during installation gets all the hooks" prints_only '^reloc: .' \
    UCX_MEM_CUDA_HOOK_MODE=reloc "$programs/forks" during-installation 30
check "a library's constructor initialises while another thread does" \
    prints_only "$best_state" "$programs/lifetime" in-constructor "$libraries/libplugin.so"
check "a lookup hits in a signal handler that interrupts allocation" \
    prints_only '^$' "$programs/lifetime" in-signal-handler
