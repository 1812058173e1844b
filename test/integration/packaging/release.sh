#!/usr/bin/env bash
# The parts of contrib/packaging/check-release, which MLC_RELEASE_PARTS names.
export CCACHE_DIR=${CCACHE_DIR:-$(ccache --get-config cache_dir 2>/dev/null)} # before HOME changes
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../../support/suite.sh"
# shellcheck source=test/integration/packaging/uses.sh
. "$source_dir/test/integration/packaging/uses.sh"

release=$build_dir/release
tarball=$release/memlocus-$(configured PACKAGE_VERSION).tar.gz
MAKEFLAGS=-j$(nproc)
export MAKEFLAGS

unpack_into() { mkdir -p "$1" && tar -C "$1" --strip-components=1 -xf "$tarball"; }

# install_into PREFIX CONFIGURE_OPTION...
# Builds where distcheck does, so that ccache serves all from one, and then deletes the sources.
install_into() {
    local sources=$PWD
    mkdir -p _build/sub && cd _build/sub
    quietly ../../configure --prefix="$1" "${@:2}"
    quietly make install
    cd "$scratch" && rm -rf "$sources"
}

from_tarball() {
    unpack_into .
    mkdir refusing
    for tool in aclocal auto{conf,header,m4te,make,reconf} libtoolize \
        {aclocal,automake}-"$(sed -n "s/^am__api_version='\(.*\)'/\1/p" configure)"; do
        ln -s "$(type -P false)" "refusing/$tool"
    done
    PATH=$PWD/refusing:$PATH install_into "$scratch/tarball"
}

# Unpacked and not installed, so that the check neither needs root nor changes the machine.
from_package() {
    rm -f "$release"/*.deb
    quietly env -u CFLAGS -u CXXFLAGS "$source_dir/contrib/packaging/build-deb" "$release" "$tarball"
    dpkg-deb --extract "$release"/memlocus_*.deb "$scratch/deb"
}

from_clone() {
    git clone --quiet "file://$source_dir" .
    quietly ./autogen.sh
    install_into "$scratch/clone"
}

bundled() {
    unpack_into memlocus
    prepare_transport memlocus/contrib/packaging/memlocus.m4
    mkdir build && cd build
    quietly ../configure --prefix="$scratch/bundled" --with-memlocus=bundled
    quietly make install
    quietly make check
    expect_equal "$(ls "$scratch/bundled/bin")" transport-info
    expect_transport_works "$scratch/bundled/bin/transport-info"
}

smallest_with_clang() {
    unpack_into .
    install_into "$scratch/clang" CC=clang CXX=clang++ --enable-werror --without-zydis \
        --disable-shared --disable-adapters
    static_c99 "$scratch/clang"
    expect_equal "$(needs_of consumer | grep Zydis || true)" ""
}

distcheck() {
    unpack_into .
    quietly ./configure
    quietly env -u LD_LIBRARY_PATH make distcheck
}

for part in ${MLC_RELEASE_PARTS:?start this with contrib/packaging/check-release}; do
    case $part in
        tarball)
            check "the tarball builds without autotools" in_new_directory from_tarball
            check_uses tarball "$scratch/tarball"
            ;;
        deb)
            check "the Debian package builds" in_new_directory from_package
            check_uses "Debian package" "$scratch/deb/usr"
            ;;
        clone)
            check "a clone builds" in_new_directory from_clone
            check_uses clone "$scratch/clone"
            ;;
        bundled) check "a transport builds with memlocus bundled" in_new_directory bundled ;;
        clang) check "clang builds a static library without Zydis" in_new_directory smallest_with_clang ;;
        distcheck) check "make distcheck passes" in_new_directory distcheck ;;
    esac
done
