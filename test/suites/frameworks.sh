#!/usr/bin/env bash
# PyTorch, CuPy and JAX compute the same under `memlocus run`, and their buffers are known.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
# shellcheck source=test/support/modes.sh
. "$source_dir/test/support/modes.sh"

export JAX_PLATFORMS=cuda,cpu               # or it goes looking for TPUs
export XLA_FLAGS=--xla_gpu_autotune_level=0 # or it compiles for minutes
unset CUDA_DEVICE_MAX_CONNECTIONS
export XLA_PYTHON_CLIENT_PREALLOCATE=false # or JAX takes most of the GPU

# is_unchanged MODULE [VARIABLE=VALUE]
is_unchanged() {
    local program=(env "${@:2}" python3 "$source_dir/test/integration/frameworks/frameworks.py" "$1") with
    "${program[@]}" >"$scratch/without" &
    with=$("$memlocus" run -- "${program[@]}" --classify)
    wait $!
    expect_match "$with" '^digest [0-9a-f]{64}$'
    expect_equal "$with" "$(<"$scratch/without")"
}

# framework NAME MODULE [VARIABLE=VALUE]
framework() {
    local name="$1 computes the same, and its buffers are classified correctly"
    if ! on_gpu; then
        skip "$name" "needs a GPU"
    elif python3 -c "import importlib.util as u; exit(not u.find_spec('$2'))"; then
        check "$name" is_unchanged "${@:2}"
    else
        skip "$name" "needs a GPU host with the Python module $2"
    fi
}

in_background framework "JAX" jax
in_background framework "CuPy" cupy
in_background framework "PyTorch" torch
in_background framework "PyTorch with expandable segments" torch \
    PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True
in_background framework "PyTorch on cudaMallocAsync" torch \
    PYTORCH_CUDA_ALLOC_CONF=backend:cudaMallocAsync
wait
