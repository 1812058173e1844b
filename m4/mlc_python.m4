# MLC_PYTHON
# Chooses where the Python package goes. It has no extension module, so it serves every version of
# Python, and none is needed to install it. Sets pythondir, PYTHON, and the conditionals WITH_PYTHON
# and HAVE_PYTHON.
AC_DEFUN([MLC_PYTHON], [
  AC_ARG_WITH([python],
    [AS_HELP_STRING([--without-python], [leave out the Python package])],
    [], [with_python=$enable_command])
  AC_ARG_WITH([python-dir],
    [AS_HELP_STRING([--with-python-dir=DIR],
      [where the Python package goes; by default where PYTHON looks under the prefix, or else
       PREFIX/lib/python3/site-packages])])
  AC_ARG_VAR([PYTHON], [Python 3, to choose the package's directory and to build a wheel])
  AC_PATH_PROG([PYTHON], [python3], [python3])

  AS_CASE([$with_python,$enable_shared],
    [yes,yes|no,*], [],
    [yes,no], [AC_MSG_ERROR([the Python package needs the shared library: add --without-python])],
    [AC_MSG_ERROR([--with-python takes yes or no; name an interpreter with PYTHON=PATH])])
  AS_CASE([$with_python_dir],
    [/*|'${'*], [pythondir=$with_python_dir],
    [''], [
      AS_IF([test "$prefix" = NONE], [mlc_prefix=$ac_default_prefix], [mlc_prefix=$prefix])
      mlc_site=$("$PYTHON" -c '
import os, site, sys
places = site.getsitepackages() + site.getusersitepackages().splitlines()
below = (os.path.relpath(place, sys.argv@<:@1@:>@) for place in places)
print(next(place for place in below if place.startswith("lib")))' "$mlc_prefix" 2>/dev/null)
      pythondir='${prefix}'/${mlc_site:-lib/python3/site-packages}],
    [AC_MSG_ERROR([--with-python-dir takes an absolute path])])
  AC_SUBST([pythondir])
  AM_CONDITIONAL([WITH_PYTHON], [test "$with_python" = yes])
  AM_CONDITIONAL([HAVE_PYTHON], ["$PYTHON" -c '' 2>/dev/null])
])
