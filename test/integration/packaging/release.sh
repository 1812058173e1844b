#!/usr/bin/env bash
# The parts of contrib/packaging/check-release, which MLC_RELEASE_PARTS names.

# The user's caches, before HOME changes.
export XDG_CACHE_HOME=${XDG_CACHE_HOME:-$HOME/.cache}
export CCACHE_DIR=${CCACHE_DIR:-$(ccache --get-config cache_dir 2>/dev/null)}
export MAMBA_ROOT_PREFIX=${MAMBA_ROOT_PREFIX:-$XDG_CACHE_HOME/memlocus/mamba}
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../../support/suite.sh"
# shellcheck source=test/integration/packaging/uses.sh
. "$source_dir/test/integration/packaging/uses.sh"
# shellcheck source=test/integration/packaging/bare_root.sh
. "$source_dir/test/integration/packaging/bare_root.sh"

release=$build_dir/release
tarball=$release/memlocus-$(configured PACKAGE_VERSION).tar.gz
MAKEFLAGS=-j$(nproc)
export MAKEFLAGS

unpack_into() { mkdir -p "$1" && tar -C "$1" --strip-components=1 -xf "$tarball"; }

# Builds the sources in this directory into $HOME/.local, and then deletes them.
install_at_home() {
    local sources=$PWD
    run_sample build
    cd "$scratch" && rm -rf "$sources"
}

from_tarball() {
    unpack_into .
    mkdir refusing
    for tool in aclocal auto{conf,header,m4te,make,reconf} libtoolize \
        {aclocal,automake}-"$(sed -n "s/^am__api_version='\(.*\)'/\1/p" configure)"; do
        ln -s "$(type -P false)" "refusing/$tool"
    done
    PATH=$PWD/refusing:$PATH install_at_home
}

from_clone() {
    git clone --quiet "file://$source_dir" .
    run_sample autogen
    install_at_home
}

set_paths() {
    run_sample paths
    export CMAKE_PREFIX_PATH=$HOME/.local
}

build_deb() {
    unset CFLAGS CXXFLAGS
    unpack_into .
    run_sample build-deb
    rm -f "$release"/*.deb
    mv "$HOME"/deb/*.deb "$release"
}

# The suite debian.sh prints its own results.
try_deb() {
    local root=$scratch/debian
    check "a bare Debian root is made" new_bare_root "$root"
    in_root "$root" "$source_dir" "$build_dir" "$MLC_CUDA_MPI" -- MLC_BUILD="$build_dir" \
        MLC_SCRATCH=/root MLC_CUDA_MPI="$MLC_CUDA_MPI" "$source_dir/test/integration/packaging/debian.sh"
    check "the checks in that root ran to their end" expect_equal "status $?" "status 0"
}

# Into a root of its own, since this machine's libraries are not in rpm's database.
install_rpm() {
    unset CFLAGS CXXFLAGS
    unpack_into .
    run_sample build-rpm
    cp "$HOME"/rpm/memlocus-*.rpm "$release"
    rpm --install --nodeps --root "$HOME/root" "$HOME"/rpm/memlocus-*.rpm
    rpm --query --root "$HOME/root" --requires --provides memlocus >relations
    expect_match "$(<relations)" '^libdw'
    expect_no_match "$(<relations)" 'libucm|libcuda'
}

enter_rpm() {
    local usr=$HOME/root/usr
    PKG_CONFIG_PATH=$(echo "$usr"/lib*/pkgconfig) PYTHONPATH=$(echo "$usr"/lib*/python3*/*-packages)
    export PATH=$usr/bin:$PATH CMAKE_PREFIX_PATH=$usr PKG_CONFIG_PATH PYTHONPATH
}

build_conda() {
    unpack_into .
    run_sample build-conda
    rm -rf "$release/channel"
    mkdir "$release/channel"
    cp -r "$HOME"/channel/{linux-*,noarch} "$release/channel"
}

# It was built under another prefix, which is gone.
install_conda() {
    run_sample install-conda
    expect_no_match "$(needs_of "$HOME/mpi/lib/libmemlocus.so")" 'Zydis|stdc\+\+'
    expect_match "$(ldd "$HOME/mpi/bin/memlocus-report")" "libdw.* => $HOME/mpi/"
    expect_match "$("$HOME/mpi/bin/memlocus" info)" '^Mode +bistro'
}

# As activating it would. The job runs on this environment's own MPI.
enter_conda() {
    export PATH=$HOME/mpi/bin:$PATH MLC_CUDA_MPI=$HOME/mpi
    export PKG_CONFIG_PATH=$HOME/mpi/lib/pkgconfig CMAKE_PREFIX_PATH=$HOME/mpi
}

# by_pip SOURCE
by_pip() {
    quietly pip3 --disable-pip-version-check install --no-index --no-cache-dir --target site "$1"
    env -u LD_LIBRARY_PATH PYTHONPATH=site python3 -c \
        'import memlocus; print(memlocus.kind(b"x"), open("/proc/self/maps").read())' >output
    expect_match "$(<output)" '^host '
    expect_match "$(<output)" " $PWD/site/memlocus/libmemlocus.so.0$"
    PATH=$PWD/site/bin:$PATH job_without_cuda "$PWD/site"
}

# readme_command ROOT COMMAND
readme_command() {
    expect_match "$(<"$source_dir/README.md")" "^$2( |$)"
    in_root "$1" -- ${CFLAGS:+"CFLAGS=$CFLAGS"} ${CXXFLAGS:+"CXXFLAGS=$CXXFLAGS"} \
        env --chdir=memlocus "$2" >"$release/${2##*/}.log" 2>&1 ||
        { tail -n 60 "$release/${2##*/}.log" && false; }
    tail -n 5 "$release/${2##*/}.log"
}

try_readme() {
    local root=$scratch/readme command
    check "a bare Debian root is made" new_bare_root "$root"
    git clone --quiet "file://$source_dir" "$root/root/memlocus"
    for command in contrib/quickstart contrib/run-tests; do
        check "$command passes in a bare Debian root" readme_command "$root" $command
    done
}

bundled() {
    unpack_into memlocus
    prepare_transport memlocus/contrib/packaging/memlocus.m4
    rm -rf "$HOME/bundled"
    mkdir build && cd build
    quietly ../configure --prefix="$HOME/bundled" --with-memlocus=bundled
    quietly make install
    quietly make check
    expect_equal "$(ls "$HOME/bundled/bin")" transport-info
    expect_transport_works "$HOME/bundled/bin/transport-info"
}

smallest_with_clang() {
    unpack_into .
    quietly ./configure --prefix="$HOME/clang" CC=clang CXX=clang++ --enable-werror --without-zydis \
        --disable-shared --disable-adapters CPPFLAGS=-D_GLIBCXX_ASSERTIONS
    quietly make install
    export PKG_CONFIG_PATH=$HOME/clang/lib/pkgconfig
    static_c99
    expect_no_match "$(needs_of consumer)" Zydis
}

distcheck() {
    unpack_into .
    quietly ./configure
    quietly env -u LD_LIBRARY_PATH make distcheck
}

for part in ${MLC_RELEASE_PARTS:?start this with contrib/packaging/check-release}; do
    HOME=$scratch/home-$part
    mkdir -p "$HOME"
    case $part in
        tarball)
            check "the tarball builds without autotools" in_new_directory from_tarball
            check_uses tarball "$HOME/.local" set_paths
            ;;
        clone)
            check "a clone builds" in_new_directory from_clone
            check_uses clone "$HOME/.local" set_paths
            ;;
        deb)
            check "the Debian package builds" in_new_directory build_deb
            try_deb
            ;;
        rpm)
            check "the rpm package builds and installs" in_new_directory install_rpm
            check_jobs "rpm package" "$HOME/root/usr" enter_rpm
            ;;
        conda)
            check "the conda package builds" in_new_directory build_conda
            check "the conda package installs beside Open MPI and UCX" in_new_directory install_conda
            check_uses "conda package" "$HOME/mpi" enter_conda no-static
            ;;
        pip)
            check "pip installs from a git URL" in_new_directory by_pip "git+file://$source_dir"
            check "pip installs from the tarball" in_new_directory by_pip "$tarball"
            ;;
        readme) try_readme ;;
        bundled) check "a transport bundles memlocus" in_new_directory bundled ;;
        clang) check "clang builds a static library without Zydis" in_new_directory smallest_with_clang ;;
        distcheck) check "make distcheck passes" in_new_directory distcheck ;;
    esac
done
