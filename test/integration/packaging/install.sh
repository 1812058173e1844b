#!/usr/bin/env bash
# Packs, installs and uninstalls a finished build. It stands apart from test/suites, since libtool
# relinks libraries in the build directory as it installs them: nothing else may use it meanwhile.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../../support/suite.sh"
# shellcheck source=test/integration/packaging/uses.sh
. "$source_dir/test/integration/packaging/uses.sh"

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

stage=$scratch/stage prefix=$(configured prefix) moved=$scratch/moved
installs() {
    quietly make -C "$build_dir" install DESTDIR="$stage"
    cp -a "$stage$prefix" "$moved"
    test -f "$moved/share/man/man1/memlocus.1"
    expect_equal "$(readelf --dynamic "$moved"/bin/* "$moved"/lib*/*.so | grep -F "$build_dir" || true)" ""
}
check "make install honours DESTDIR, and leaves no path into the build" installs

has_one_version() {
    local version library
    version=$(configured PACKAGE_VERSION)
    expect_equal "$("$moved/bin/memlocus" --version)" "memlocus $version"
    expect_match "$(head -n 1 "$moved/share/man/man1/memlocus.1")" "\"memlocus $version\""
    expect_equal "$(gcc -E -P -imacros "$moved/include/memlocus.h" - \
        <<<MLC_VERSION_MAJOR.MLC_VERSION_MINOR | tr -d ' \n')" "${version%.*}"
    for library in libmemlocus libmemlocus-mpi; do
        expect_match "$(readelf --dynamic "$moved/lib/$library.so")" "soname: \[$library.so.0\]"
    done
}
check "the command, its manual and the header give one version; the sonames are 0.1's" has_one_version

uninstalls() {
    quietly make -C "$build_dir" uninstall DESTDIR="$stage"
    expect_equal "$(find "$stage" ! -type d -o -name memlocus)" ""
}
check "make uninstall leaves nothing" uninstalls

check_uses "moved prefix" "$moved"
