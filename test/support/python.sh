# shellcheck shell=bash disable=SC2154
# For suites that use the Python package; source it after suite.sh.

python_tests=$source_dir/test/python
export PYTHONDONTWRITEBYTECODE=1

# Unpacks the build's wheel where Python finds it. Prints what is missing and fails, if need be.
use_python_package() {
    local wheels=("$build_dir"/memlocus-*.whl)
    [[ -e ${wheels[-1]} ]] || { echo "needs the Python package (make wheel)" && return 1; }
    python3 -m zipfile -e "${wheels[-1]}" "$scratch/site"
    export PYTHONPATH=$scratch/site${PYTHONPATH:+:$PYTHONPATH}
}

# has_module PYTHON MODULE
has_module() { "$1" -c "import importlib.util as u; exit(not u.find_spec('$2'))" 2>/dev/null; }

# python_test LABEL [VARIABLE=VALUE...] PYTHON MODULE[.CLASS]
python_test() {
    gtest "${@:1:$#-2}" "$(command -v "${@: -2:1}")" "$python_tests/tap.py" "${@: -1}"
}
