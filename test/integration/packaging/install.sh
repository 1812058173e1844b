#!/usr/bin/env bash
# Packs, installs and uninstalls a finished build. It stands apart from test/suites, since libtool
# relinks libraries in the build directory as it installs them: nothing else may use it meanwhile.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../../support/suite.sh"
# shellcheck source=test/integration/packaging/uses.sh
. "$source_dir/test/integration/packaging/uses.sh"
# shellcheck source=test/integration/packaging/modules.sh
. "$source_dir/test/integration/packaging/modules.sh"

holds_every_file() {
    quietly make -C "$build_dir" distdir distdir="$PWD/dist"
    git -C "$source_dir" ls-files | while read -r file; do cmp {"$source_dir",dist}/"$file"; done
    test -x dist/configure -a -x dist/test/run -a -x dist/contrib/quickstart
}
check "the tarball holds every tracked file" holds_every_file

# make_check VARIABLE=VALUE...: prints the suites that were run.
make_check() {
    make -s -C "$build_dir" check "$@" | grep -oP '^PASS: test/suites/\K[\w-]+' | sort -u | xargs
}
runs_what_is_asked() {
    make_check SUITES="layers config" >ran
    expect_equal "$(<ran)" "config layers"
    make_check TESTS=test/suites/layers.sh >ran
    expect_equal "$(<ran)" layers
    expect_match "$(<"$build_dir/test-suite.log")" '^# PASS: +[1-9]'
}
check "make check runs the suites in SUITES or TESTS, and reports through automake" runs_what_is_asked

knows_every_suite() {
    # shellcheck disable=SC2016 # for make to expand
    expect_equal "$(make -s -C "$build_dir" --eval 'list: ; @echo $(TESTS)' list)" \
        "$(cd "$source_dir" && echo test/suites/*.sh)"
}
check "make check runs every suite by default" knows_every_suite

# refuses MESSAGE OPTION...
refuses() {
    expect_status 1 "$source_dir/configure" --quiet "${@:2}" 2>error
    expect_match "$(<error)" "error: .*$1"
}
check "configure names a package that was asked for and is missing" \
    in_new_directory refuses libgtest-dev --with-gtest PKG_CONFIG_LIBDIR=/nowhere

# needs_with_assertions OPTION...: the symbols that library code then lacks.
needs_with_assertions() {
    g++ -std=c++20 -fno-exceptions -D_GLIBCXX_ASSERTIONS "$@" -c -o first.o -x c++ - \
        <<<$'#include <span>\nint first(std::span<int> all) { return all[0]; }'
    nm --undefined-only first.o
}
survives_hardening() {
    expect_match "$(needs_with_assertions)" glibcxx_assert_fail
    needs_with_assertions -include "$build_dir/config.h" >needs
    expect_status 1 grep glibcxx needs
}
check "a packager's -D_GLIBCXX_ASSERTIONS does not make the libraries need libstdc++" survives_hardening

stage=$scratch/stage prefix=$(configured prefix) moved=$scratch/moved
installs() {
    quietly make -C "$build_dir" install DESTDIR="$stage"
    cp -a "$stage$prefix" "$moved"
    test -f "$moved/share/man/man1/memlocus.1"
    diff -r -x Makefile.inc -x memlocus.1 {"$source_dir","$moved/share/doc/memlocus"}/docs
    expect_no_match "$(readelf --dynamic "$moved"/bin/* "$moved"/lib*/*.so)" "$build_dir"
}
check "make install honours DESTDIR, and leaves no path into the build" installs

has_one_version() {
    local version library
    version=$(configured PACKAGE_VERSION)
    expect_equal "$("$moved/bin/memlocus" --version)" "memlocus $version"
    expect_match "$(head -n 1 "$moved/share/man/man1/memlocus.1")" "\"memlocus $version\""
    expect_equal "$(gcc -E -P -imacros "$moved/include/memlocus.h" - \
        <<<MLC_VERSION_MAJOR.MLC_VERSION_MINOR | tr -d ' \n')" "${version%.*}"
    expect_match "$(<"$source_dir/contrib/packaging/conda/recipe.yaml")" "^  version: $version$"
    for library in libmemlocus libmemlocus-mpi; do
        expect_match "$(readelf --dynamic "$moved/lib/$library.so")" "soname: \[$library.so.0\]"
    done
}
check "the command, its manual, the header and the recipe give one version; the sonames are 0.1's" has_one_version

# Each path in the table names a file, and each file is named.
# shellcheck disable=SC2016 # the backquotes are Markdown's
is_as_documented() {
    local pattern
    sed -n '/^## Installed files/,/^## /s/^| \(`[^|]*\)|.*/\1/p' "$install_page" |
        grep -oP '`\K[^`, ]+' >patterns
    while read -r pattern; do
        (cd "$moved" && compgen -G "$pattern") || echo "missing: $pattern"
    done <patterns | sort >documented
    find "$moved" ! -type d -printf '%P\n' | sort | diff documented -
}
check "the manual's table of installed files is right" is_as_documented

samples_are_tested() {
    local name
    expect_equal "$(grep -c '^```' "$install_page")" $((2 * $(grep -c '^<!-- sample: ' "$install_page")))
    while read -r name; do
        grep -qE "(sample|compile_consumer) $name( |$)" "$source_dir"/test/integration/packaging/*.sh ||
            { echo "no test uses the sample $name" && false; }
    done < <(grep -oP '^<!-- sample: \K\S+' "$install_page")

    # These two are parts of the example transport, which is built below.
    sample configure.ac >configure.ac.lines
    sample Makefile.am >Makefile.am.lines
    for name in configure.ac Makefile.am; do
        expect_status 1 grep -vxFf "$source_dir/contrib/examples/embedded/$name" "$name.lines"
    done
}
check "each sample on that page is used by a test" samples_are_tested

uninstalls() {
    quietly make -C "$build_dir" uninstall DESTDIR="$stage"
    expect_equal "$(find "$stage" ! -type d -o -name memlocus)" ""
}
check "make uninstall leaves nothing" uninstalls

IFS=: read -ra module_tools <<<"${MLC_MODULE_TOOLS:-}"
if ((${#module_tools[@]} == 0)); then
    skip "the moved prefix works" "needs MLC_MODULE_TOOLS: see find_module_tools in contrib/setup.sh"
    exit
fi
for tool in "${module_tools[@]}"; do
    check_module_file "$tool" "$moved" "$prefix"
done

# Its module is all that the user of this prefix has.
load_moved_prefix() {
    load_module "${module_tools[0]}" "$moved"
    # shellcheck disable=SC2317 # the samples call it
    pkg-config() { command pkg-config --define-prefix "$@"; }
}
check_uses "moved prefix" "$moved" load_moved_prefix
