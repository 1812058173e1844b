# shellcheck shell=bash disable=SC2154
# For suites that try every hook mode; source it after suite.sh.

# Each setting that changes how memlocus works, then the mode that results.
# shellcheck disable=SC2034
modes=(
    "UCX_MEM_CUDA_HOOK_MODE=bistro bistro"
    "UCX_MEM_CUDA_HOOK_MODE=reloc reloc"
    "UCX_MEM_CUDA_HOOK_MODE=bistro,reloc bistro,reloc"
    "UCX_MEM_CUDA_HOOK_MODE=none none"
    "UCX_MEMTYPE_CACHE=no bistro"
    "UCX_MEM_EVENTS=no none"
    "UCX_MEM_BISTRO_FORCE_FAR_JUMP=yes bistro"
)

# A real driver makes contexts slowly and one at a time, and every pass over the ways makes several.
# There only `memlocus check` tries the settings that are not modes of their own.
if on_gpu; then
    export CUDA_DEVICE_MAX_CONNECTIONS=1
    [[ $0 == */check.sh ]] || modes=("${modes[@]:0:4}")
fi

# A build without Zydis patches no entries, and falls back on import slots.
grep -q '^#define HAVE_ENTRY_PATCHES' "$build_dir/config.h" || modes=("${modes[@]/% bistro*/ reloc}")

# choose_runtime TEST
# Sets $runtime to suit the driver: "simulated" or "real". Ends the suite if that was not built.
choose_runtime() {
    runtime=simulated
    on_gpu || return 0
    runtime=real
    LD_LIBRARY_PATH+=:${CUDA_HOME:-/usr/local/cuda}/lib64
    [[ -x $build_dir/test/cuda/ways/${runtime}_shared ]] && return
    skip "$1" "needs a build with the CUDA Toolkit"
    exit
}
