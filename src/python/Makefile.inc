pkgpythondir = $(pythondir)/memlocus
dist_pkgpython_DATA = \
    src/python/memlocus/__init__.py \
    src/python/memlocus/_cupy.py \
    src/python/memlocus/_dlpack.py \
    src/python/memlocus/_extent.py \
    src/python/memlocus/_layout.py \
    src/python/memlocus/_library.py \
    src/python/memlocus/_lookups.py \
    src/python/memlocus/_numba.py \
    src/python/memlocus/_pool.py \
    src/python/memlocus/_registration.py \
    src/python/memlocus/_torch.py \
    src/python/memlocus/py.typed
EXTRA_DIST += pyproject.toml src/python/build_wheel.py

noinst_LTLIBRARIES += src/python/libnative.la
src_python_libnative_la_CXXFLAGS = $(GUEST_CXXFLAGS)
src_python_libnative_la_SOURCES = \
    src/python/native/exports.hpp \
    src/python/native/pool.cpp src/python/native/pool.hpp \
    src/python/native/torch.cpp

# It uses only the public API, since a process may hold another release's libmemlocus.
# It finds that beside itself in a wheel, and by a relative path in a prefix. That library is
# hidden from libtool, which would add absolute paths.
pkgpython_LTLIBRARIES = src/python/libmemlocus-python.la
src_python_libmemlocus_python_la_SOURCES =
src_python_libmemlocus_python_la_LIBADD = src/python/libnative.la \
    src/hook/libimports.la src/base/libbase.la -ldl
src_python_libmemlocus_python_la_LDFLAGS = $(GUEST_LINK_FLAGS) -module -shared -avoid-version \
    -Wl,--version-script=$(srcdir)/src/adapter/memlocus-mpi.map \
    -Wl,src/api/.libs/libmemlocus.so -Wl,-rpath,'$$ORIGIN' \
    -Wl,-rpath,'$$ORIGIN'/"`realpath -ms --relative-to='$(pkgpythondir)' '$(libdir)'`"
EXTRA_src_python_libmemlocus_python_la_DEPENDENCIES = src/api/libmemlocus.la

uninstall-local:
	rm -rf '$(DESTDIR)$(pkgpythondir)/__pycache__'

WHEEL = memlocus-$(PACKAGE_VERSION)-py3-none-linux_$(host_cpu).whl
CLEANFILES += $(WHEEL)
if HAVE_PYTHON
check_DATA += $(WHEEL)
endif

if WITH_COMMAND
WHEEL_LIBDIR = data/`realpath -ms --relative-to='$(prefix)' '$(libdir)'`
WHEEL_NEEDS = $(bin_PROGRAMS) $(lib_LTLIBRARIES)
WHEEL_COMMAND = scripts=src/tools/.libs/memlocus $(WHEEL_MERGER) \
    $(WHEEL_LIBDIR)=src/api/.libs/libmemlocus.so.0 \
    $(WHEEL_LIBDIR)=src/adapter/.libs/libmemlocus-mpi.so.0
if WITH_REPORT_COMMAND
WHEEL_MERGER = scripts=src/tools/memlocus-report
endif
endif

.PHONY: wheel
wheel: $(WHEEL)
$(WHEEL): src/python/build_wheel.py $(dist_pkgpython_DATA) $(pkgpython_LTLIBRARIES) docs/python.md \
    $(WHEEL_NEEDS)
	$(AM_V_GEN)$(PYTHON) $(srcdir)/src/python/build_wheel.py $@ \
	    src/python/.libs/libmemlocus-python.so src/api/.libs/libmemlocus.so.0 $(WHEEL_COMMAND)
