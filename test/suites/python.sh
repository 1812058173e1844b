#!/usr/bin/env bash
# The Python package, from its wheel, with no framework.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
# shellcheck source=test/support/python.sh
. "$source_dir/test/support/python.sh"

use_python_package >missing || { skip "the Python package" "$(<missing)" && exit; }

python_test import python3 lookups_test.Import
for mode in bistro none; do
    python_test "lookups, $mode" "UCX_MEM_CUDA_HOOK_MODE=$mode" python3 lookups_test.Lookups
done
python_test register python3 registration_test

python=${MLC_MPI4PY:-python3}
if has_module "$python" numpy; then
    python_test NumPy "$python" numpy_test
else
    skip "NumPy's arrays" "needs MLC_MPI4PY to name a Python with NumPy"
fi

not_on_gpu

# libraries_in [COMMAND...]: the copies of libmemlocus that a Python has, once it has imported ours.
libraries_in() {
    "$@" python3 -c 'import memlocus; print(open("/proc/self/maps").read())' |
        grep -o '/.*/libmemlocus\.so.*' | sort -u | xargs -r dirname
}

finds_one_library() {
    expect_equal "$(libraries_in env -u LD_LIBRARY_PATH)" "$scratch/site/memlocus"
    expect_equal "$(libraries_in "$memlocus" run -- env -u LD_LIBRARY_PATH)" \
        "$build_dir/src/api/.libs"
}
check "the package uses the process's libmemlocus, or else its own" finds_one_library

pip_installs_the_wheel() {
    "$python" -m pip --quiet --disable-pip-version-check install --no-index --target installed \
        "$build_dir"/memlocus-*.whl
    diff -r -x __pycache__ installed/memlocus "$source_dir/src/python/memlocus" >differences || true
    expect_equal "$(sed 's/.*: //' differences | xargs)" "libmemlocus-python.so libmemlocus.so.0"
    expect_equal "$(env -u LD_LIBRARY_PATH PYTHONPATH=installed "$python" -c \
        'import importlib.metadata as m, memlocus as l; print(m.version("memlocus"), l.kind(0))'
    )" "$("$memlocus" --version | cut -d ' ' -f 2) host"
    unset LD_LIBRARY_PATH PYTHONPATH
    "$python" -m pip --quiet --disable-pip-version-check install --no-index --prefix installed \
        "$build_dir"/memlocus-*.whl
    expect_match "$(installed/bin/memlocus run cat /proc/self/maps)" " $PWD/installed/lib.*/libmemlocus-mpi"
    installed/bin/memlocus report "$source_dir/test/compatibility/0.2" >/dev/null
    expect_no_match "$(readelf --dynamic installed/bin/* installed/lib*/*.so.0)" '\.libs'
}
if has_module "$python" pip; then
    check "pip installs the wheel, with the command" pip_installs_the_wheel
else
    skip "pip installs the wheel" "needs MLC_MPI4PY to name a Python with pip"
fi

says_what_is_wrong() {
    cp -r site broken && echo damaged >broken/memlocus/libmemlocus.so.0
    expect_match "$(env -u LD_LIBRARY_PATH PYTHONPATH=broken python3 -c 'import memlocus' 2>&1)" \
        '^ImportError: memlocus cannot load its library: .*/libmemlocus.so.0'
}
check "a library that does not load is an ImportError that names it" says_what_is_wrong

needs_entry_hooks() {
    expect_match "$(UCX_MEM_CUDA_HOOK_MODE=reloc python3 -c \
        'import memlocus; memlocus.use_pool("cupy")' 2>&1)" \
        '^memlocus.Error: the pool needs hook mode bistro, not reloc'
}
check "without entry hooks, use_pool refuses" needs_entry_hooks

# build_segments NAME ARGUMENT...
build_segments() {
    gcc -shared -fPIC -Wl,-soname,libc10_cuda.so -o "$1.so" "$python_tests/segments.c" "${@:2}"
}
runtime=$build_dir/test/sim/.libs/libcudart
build_segments lazy "$runtime.so" -Wl,-z,lazy
build_segments read-only "$runtime.so" -fno-plt -Wl,-z,now,-z,relro
build_segments static "${runtime}_static.a" -Wl,--exclude-libs,ALL
for variant in lazy:bistro lazy:bistro,reloc read-only:bistro; do
    python_test "PyTorch's slots, $variant" "SEGMENTS=$scratch/${variant%:*}.so" \
        "UCX_MEM_CUDA_HOOK_MODE=${variant#*:}" python3 segments_test.Segments
done
python_test "PyTorch's slots" "SEGMENTS=$scratch/static.so" python3 segments_test.Refusals
