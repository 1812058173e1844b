# For Fedora, and RHEL with EPEL. build-rpm defines the version, and builds it from a release tarball.
Name:           memlocus
Version:        %{memlocus_version}
Release:        1%{?dist}
Summary:        Lets MPI calls take any CUDA buffer, and take it quickly
License:        BSD-3-Clause
Source:         memlocus-%{version}.tar.gz
ExclusiveArch:  x86_64 aarch64

BuildRequires:  clang elfutils-devel gcc-c++ make pkgconfig python3 simdjson-devel
%ifarch x86_64
BuildRequires:  zydis-devel
%endif

# The hooks rely on functions staying apart, and the plugin must not be offered as a part of UCX.
%global _lto_cflags %{nil}
%global __provides_exclude_from ^%{_libdir}/memlocus/
%global python_dir %(/usr/bin/python3 -c 'import site; print([d for d in site.getsitepackages() if "/local/" not in d][0])')

%description
memlocus stands before the calls of an unmodified MPI program, and gives each
GPU buffer its quickest way, even on an MPI without CUDA support. It reports why
a job was slow or died.

This package holds the command, the library, the adapters for UCX and the MPIs,
the Python package and the development files. It needs no CUDA Toolkit.

%prep
%setup -q

%build
%configure --docdir=%{_docdir}/memlocus --with-python-dir=%{python_dir} --enable-report-command \
    --without-gtest --without-benchmark --without-cuda
%make_build

%install
%make_install
# Under /usr there is no use for libtool's files, or for a module.
find %{buildroot} -name '*.la' -delete
rm -r %{buildroot}%{_datadir}/modulefiles

%files
%license LICENSE
%doc %{_docdir}/memlocus
%{_bindir}/memlocus*
%{_includedir}/memlocus.h*
%{_libdir}/libmemlocus*
%{_libdir}/memlocus
%{_libdir}/cmake/memlocus
%{_libdir}/pkgconfig/memlocus*.pc
%{python_dir}/memlocus
%{_datadir}/aclocal/memlocus.m4
%{_datadir}/bash-completion/completions/memlocus
%{_mandir}/man1/memlocus.1*
