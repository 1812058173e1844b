#!/usr/bin/env bash
# memlocus beside other tools that hook the same functions.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
# shellcheck source=test/integration/process/common.sh
. "$source_dir/test/integration/process/common.sh"

for order in before after; do
    check "a shared copy starts $order a static one" \
        prints_only "$best_state" "$programs/coexistence" two-copies "$order" "$shared_library"
    check "Python loads memlocus RTLD_LOCAL $order the driver" \
        prints_only "$best_state" python3 "$source_dir/test/integration/process/from_python.py" "$order"
done

# Offset 4 is where a debugger breaks on a name: after the frame pointer is set.
if [[ $best_mode == bistro && $(uname -m) == x86_64 ]]; then
    for offset in 0 4; do
        check "a breakpoint at byte $offset of an entry refuses the patch, and is hit" \
            prints '^reloc: cuMemFree_v2: .* cc' "$programs/coexistence" breakpoint before "$offset"
        check "a breakpoint at byte $offset of a patched entry is hit" \
            prints "$best_state" "$programs/coexistence" breakpoint after "$offset"
    done
fi

check "entries from cuGetProcAddress are seen, fetched before or after mlc_init" \
    prints_only "$best_state" "$programs/workload" by-proc-address

profiled() {
    prints "$best_state" "LD_PRELOAD=$libraries/libprofiler.so" "$programs/workload" by-proc-address
    expect_match "$output" '^profiler: 3 frees$'
}
check "a profiler that wraps dlsym sees its calls, and we see all" profiled

mmap_interposed() {
    prints "$best_state" "LD_PRELOAD=$libraries/libinterposer.so" "$programs/workload" early
    expect_match "$output" 'some mmap$'
}
check "a preloaded mmap still gets the driver's calls" mmap_interposed

on_gpu && exit

[[ $best_mode != bistro ]] ||
    check "each entry's hook calls its own original" limited "$programs/workload" own-originals
check "the hooks add no driver call but queries, and leave none out" \
    prints_only "$best_state" "$programs/workload" same-calls

malloc_interposed() {
    prints "^$1: " "UCX_MEM_CUDA_HOOK_MODE=$1" "LD_PRELOAD=$libraries/libinterposer.so" \
        "$programs/runtime_user"
    expect_match "$output" '^interposer: 1 cudaMalloc'
}
for mode in $(printf '%s\n' "$best_mode" reloc | uniq); do
    check "a preloaded cudaMalloc is called, and raises one event, in mode $mode" \
        malloc_interposed "$mode"
done

with_jemalloc() {
    prints_only "$best_state" LD_PRELOAD=libjemalloc.so.2 "$programs/workload" early
    prints_only "$best_state" LD_PRELOAD=libjemalloc.so.2 "$programs/install_race" 1
}
check "jemalloc replaces malloc" with_jemalloc

follows_the_programs_runpath() {
    cd -P "$(mktemp -d -p "$scratch")"
    install -D "$build_dir/test/sim/.libs/libcuda.so.1" driver/libcuda.so.1
    cp "$programs/workload" .
    prints "$best_state" "LD_LIBRARY_PATH=$library_path" ./workload which-driver
    expect_match "$output" "^$PWD/driver/libcuda.so.1\$"
}
check "the driver is the one that the program's RUNPATH picks" follows_the_programs_runpath

for order in before after; do
    check "the system's UCX patches mmap $order us" \
        prints "$best_state" "$programs/coexistence" stock-ucx "$order" libucs.so.0
    name="stock UCX patches mmap and the driver $order us"
    if [[ ${MLC_CUDA_MPI:-} ]]; then
        check "$name" prints "$best_state" "$programs/coexistence" stock-ucx "$order" \
            "$MLC_CUDA_MPI/lib/libucs.so.0" "$MLC_CUDA_MPI/lib/ucx/libucm_cuda.so.0"
    else
        skip "$name" "needs a CUDA-aware UCX in MLC_CUDA_MPI"
    fi
done

# In this mode UCX overwrites the driver's import slots, and does not forward to what they held.
check "UCX takes the import slots before us" prints "$best_state" UCX_MEM_MMAP_HOOK_MODE=reloc \
    "$programs/coexistence" stock-ucx before libucs.so.0
check "UCX takes the import slots after us" prints "$best_state|^none: .*outside" \
    UCX_MEM_MMAP_HOOK_MODE=reloc "$programs/coexistence" stock-ucx after libucs.so.0
