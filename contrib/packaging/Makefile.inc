# What other projects' build systems find memlocus with, and the release tarball.

aclocaldir = $(datadir)/aclocal
aclocal_DATA = contrib/packaging/memlocus.m4

cmakedir = $(libdir)/cmake/memlocus
cmake_DATA = memlocus-config.cmake memlocus-config-version.cmake
CLEANFILES += $(cmake_DATA)

# Made here and not by configure, which leaves the directories unexpanded.
FILL_IN_CMAKE = sed -e 's|[@]VERSION@|$(PACKAGE_VERSION)|' \
    -e "s|[@]LIB_TO_INCLUDE@|`realpath -ms --relative-to='$(libdir)' '$(includedir)'`|" \
    -e 's|[@]ZYDIS_LIBS@|$(ZYDIS_LIBS)|'
memlocus-config.cmake: contrib/packaging/config.cmake.in Makefile
	$(AM_V_GEN)$(FILL_IN_CMAKE) $(srcdir)/contrib/packaging/config.cmake.in >$@
memlocus-config-version.cmake: contrib/packaging/config-version.cmake.in Makefile
	$(AM_V_GEN)$(FILL_IN_CMAKE) $(srcdir)/contrib/packaging/config-version.cmake.in >$@

modulefiledir = $(datadir)/modulefiles/memlocus
completiondir = $(datadir)/bash-completion/completions
if WITH_COMMAND
dist_completion_DATA = contrib/packaging/completions/memlocus

modulefile_DATA = modulefiles/$(PACKAGE_VERSION)
CLEANFILES += $(modulefile_DATA)

# Prints a directory's path from the prefix, or its whole path if it lies elsewhere.
FROM_PREFIX = realpath -ms --relative-base='$(prefix)'
if WITH_PYTHON
PYTHON_PATH_SED = "s|[@]PYTHON@|`$(FROM_PREFIX) '$(pythondir)'`|"
else
PYTHON_PATH_SED = '/[@]PYTHON@/d'
endif
$(modulefile_DATA): contrib/packaging/modulefile.in Makefile
	$(AM_V_GEN)$(MKDIR_P) modulefiles && sed -e 's|[@]VERSION@|$(PACKAGE_VERSION)|' \
	    -e 's|[@]PREFIX@|$(prefix)|' \
	    -e "s|[@]MODULE_TO_PREFIX@|`realpath -ms --relative-to='$(modulefiledir)' '$(prefix)'`|" \
	    -e "s|[@]BIN@|`$(FROM_PREFIX) '$(bindir)'`|" \
	    -e "s|[@]LIB@|`$(FROM_PREFIX) '$(libdir)'`|" \
	    -e "s|[@]MAN@|`$(FROM_PREFIX) '$(mandir)'`|" \
	    -e "s|[@]ACLOCAL@|`$(FROM_PREFIX) '$(aclocaldir)'`|" \
	    -e $(PYTHON_PATH_SED) \
	    $(srcdir)/contrib/packaging/modulefile.in >$@
endif

uninstall-hook:
	for directory in '$(cmakedir)' '$(modulefiledir)' '$(pythondir)/memlocus' \
	    '$(pkglibdir)/ucx' '$(pkglibdir)' '$(docdir)'/docs/dev '$(docdir)'/docs '$(docdir)'; do \
	    rmdir "$(DESTDIR)$$directory" 2>/dev/null || :; \
	done

# The tarball holds every tracked file. EXTRA_DIST cannot promise that, since it varies with what
# configure found. MANIFEST stands in for git when a tarball is made from a tarball.
dist-hook:
	if test -e $(srcdir)/.git; then git -C $(srcdir) ls-files; else cat $(srcdir)/MANIFEST; fi \
	    >$(distdir)/MANIFEST
	tar -C $(srcdir) -cf $(distdir)/tracked.tar -T - <$(distdir)/MANIFEST
	chmod -R u+w $(distdir)
	tar -C $(distdir) -xf $(distdir)/tracked.tar --no-same-owner --skip-old-files
	rm $(distdir)/tracked.tar

# distcheck is about the tarball: its `make check` runs only the suites that need none of these.
AM_DISTCHECK_CONFIGURE_FLAGS = --without-gtest --without-benchmark --without-cuda
