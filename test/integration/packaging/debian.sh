#!/usr/bin/env bash
# Installs, uses and purges the Debian package. release.sh starts this in a bare Debian root.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../../support/suite.sh"
# shellcheck source=test/integration/packaging/uses.sh
. "$source_dir/test/integration/packaging/uses.sh"

[[ -e /.bare-root ]] || { echo "this changes the system: run contrib/packaging/check-release deb" && exit 1; }
sudo() { "$@"; }

# No compiler is here yet, so the package's dependencies must bring all that it needs.
installs() {
    mkdir "$HOME/deb"
    cp "$build_dir"/release/memlocus_*.deb "$HOME/deb"
    quietly apt-get update
    run_sample install-deb
    dpkg --listfiles memlocus >"$HOME/files"
    dpkg-query --show --showformat 'Depends: ${Depends}\n' memlocus
    expect_status 1 command -v gcc
    imports /usr
    memlocus run -- true
    memlocus report "$source_dir/test/compatibility/0.1/rank0.json" >merged
    expect_match "$(ldd /usr/lib/*/memlocus/ucx/libucm_cuda.so.0)" 'libmemlocus-mpi.so.0 => /'
    expect_match "$(<"$HOME/files")" '^/usr/lib/python3/dist-packages/memlocus/__init__.py$'
    expect_match "$(<"$HOME/files")" '^/usr/share/doc/memlocus/docs/install.md$'
}
check "dpkg installs the package, which works with its dependencies alone" in_new_directory installs

prerequisites_suffice() {
    run_sample prerequisites
    tar --strip-components=1 -xf "$build_dir"/release/memlocus-"$(configured PACKAGE_VERSION)".tar.gz
    quietly ./configure --enable-report-command
}
check "the manual's list of Debian packages satisfies configure" in_new_directory prerequisites_suffice
check "the tools for the next checks install" \
    in_new_directory quietly apt-get install autoconf automake cmake jq libtool libopenmpi-dev openmpi-bin

check_uses "Debian package" /usr true

purges() {
    dpkg --status memlocus >/dev/null
    quietly dpkg --purge memlocus
    expect_equal "$(find /etc /usr -iname '*memlocus*')" ""
}
check "purging the package leaves nothing" in_new_directory purges
