#!/usr/bin/env bash
# The examples: a transport that sends tokens, a pool that registers itself, and PyTorch.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
# shellcheck source=test/support/modes.sh
. "$source_dir/test/support/modes.sh"
# shellcheck source=test/support/mpi.sh
. "$source_dir/test/support/mpi.sh"

examples=$source_dir/contrib/examples
libraries=$build_dir/src/api/.libs

torch_test() {
    python3 -B "$source_dir/test/integration/examples/torch_test.py" "$libraries/libmemlocus.so" "$1"
}

transport_says_how_buffers_travel() {
    local output
    output=$("$build_dir/contrib/examples/transport/transport")
    expect_match "$output" '^slab pool: shared$'
    expect_match "$output" '^driver pool: staged$'
    expect_match "$output" '^managed pool: staged$'
}

build_block_pool() {
    local cuda=${CUDA_HOME:-/usr/local/cuda}
    local runtime=(-I"$source_dir/test/sim" "$build_dir/test/sim/.libs/libcudart_static.a")
    if on_gpu; then runtime=(-I"$cuda/include" "$cuda/lib64/libcudart_static.a" -lstdc++); fi
    mpi_compile -o block_pool -I"$source_dir/src/include" -I"$examples" "$examples/block_pool.c" \
        "$source_dir/test/integration/examples/block_pool_test.c" "${runtime[@]}" \
        "$libraries/libmemlocus.so" -Wl,--allow-shlib-undefined -ldl -lrt -pthread
}

# block_pool_serves SETTING
block_pool_serves() {
    succeeds ucx "$1" "$memlocus" run -- ./block_pool
    expect_delivered blocks
}

name="on our entry points, PyTorch keeps record_stream, its statistics and its errors"
if ! on_gpu; then
    skip "$name" "needs a GPU"
    check "PyTorch's entry points serve each device from its default pool" torch_test calls
elif python3 -c "import importlib.util as u; exit(not u.find_spec('torch'))"; then
    in_background check "$name" torch_test rules
else
    skip "$name" "needs a GPU host with the Python module torch"
fi

in_background check "the transport says how each buffer travels" transport_says_how_buffers_travel
for row in "${modes[@]}"; do
    # To a transport there are two modes: memory can be exported, or it cannot.
    if on_gpu && [[ $row != *=bistro\ * && $row != *=none\ * ]]; then continue; fi
    in_background gtest "${row% *}" "${row% *}" test/integration/examples/transport_test
done

name="a registered pool is looked up with no driver call, and MPI delivers from it"
if use_cuda_mpi >missing; then
    if on_gpu; then LD_LIBRARY_PATH+=:${CUDA_HOME:-/usr/local/cuda}/lib64; fi
    check "the application pool builds with the static runtime" build_block_pool
    for row in "${modes[@]:0:4}"; do
        in_background check "$name: ${row% *}" block_pool_serves "${row% *}"
    done
else
    skip "$name" "$(<missing)"
fi
wait
