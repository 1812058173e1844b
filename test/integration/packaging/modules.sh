# shellcheck shell=bash disable=SC2154,SC2034 # the sample reads $prefix
# The module file, under a real module tool; source it after uses.sh. A TOOL is the script that
# defines `module` in bash.

# The tools' scripts read variables that are not set.
start_module_tool() {
    set +u
    unset MODULEPATH LOADEDMODULES
    # shellcheck disable=SC1090
    . "$1" || true
    [[ $(type -t module) == function ]]
}

# load_module TOOL PREFIX
load_module() {
    local prefix=$2
    start_module_tool "$1"
    run_sample module
}

# The variables that matter to programs, without the tool's own.
settings() { env | grep -E '^(\w*PATH|LD_\w+|MEMLOCUS_\w+|UCX_\w+)=' | grep -v '^_\|^MODULEPATH' | sort; }

# module_works TOOL PREFIX
module_works() {
    unset MANPATH PYTHONPATH PKG_CONFIG_PATH CMAKE_PREFIX_PATH ACLOCAL_PATH
    PATH=$(tr : '\n' <<<"$PATH" | awk '!seen[$0]++' | paste -sd:) # or Lmod would drop the repeats
    start_module_tool "$1"
    settings >before
    local prefix=$2
    run_sample module
    settings >loaded
    expect_equal "$(comm -13 before loaded | cut -d= -f1 | xargs)" \
        "ACLOCAL_PATH CMAKE_PREFIX_PATH MANPATH PATH PKG_CONFIG_PATH PYTHONPATH"

    expect_equal "$(command -v memlocus)" "$2/bin/memlocus"
    imports "$2"
    expect_equal "$(man --where memlocus)" "$2/share/man/man1/memlocus.1"
    expect_match "$(manpath 2>/dev/null)" '(^|:)/usr/share/man(:|$)'
    expect_equal "$(pkg-config --variable=pcfiledir memlocus)" "$2/lib/pkgconfig"
    test -f "$ACLOCAL_PATH/memlocus.m4"
    expect_match "$(module help memlocus 2>&1)" 'memlocus run -- \./app'

    module unload memlocus
    settings | diff before -
}

# from_site_tree TOOL PREFIX EXPECTED_PREFIX CP_OPTION...
from_site_tree() {
    mkdir -p site/modules/memlocus
    cp "${@:4}" "$2"/share/modulefiles/memlocus/* site/modules/memlocus
    start_module_tool "$1"
    module use "$PWD/site/modules"
    module load "memlocus/$(configured PACKAGE_VERSION)"
    expect_equal "${CMAKE_PREFIX_PATH%%:*}" "$3"
}

# check_module_file TOOL PREFIX CONFIGURED_PREFIX
check_module_file() {
    local name="Environment Modules"
    [[ $1 != *lmod* ]] || name=Lmod
    check "$name: the module adds only its paths, and unloading takes them away" \
        in_new_directory module_works "$1" "$2"
    check "$name: a link to the module leads to the prefix" \
        in_new_directory from_site_tree "$1" "$2" "$2" --symbolic-link
    check "$name: a copy of the module names configure's prefix, not DESTDIR" \
        in_new_directory from_site_tree "$@"
}
