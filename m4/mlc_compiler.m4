# MLC_COMPILER
# Requires C++20 on 64-bit Linux, and sets MLC_WARNINGS and MLC_FRAME_LIMIT.
AC_DEFUN([MLC_COMPILER], [
  AS_CASE([$host],
    [x86_64-*linux*|aarch64-*linux*], [],
    [AC_MSG_ERROR([memlocus runs on x86-64 and aarch64 Linux, not on $host])])
  AM_CONDITIONAL([X86_64], [test "$host_cpu" = x86_64])

  AC_MSG_CHECKING([whether $CXX supports C++20])
  mlc_saved_flags=$CXXFLAGS
  CXXFLAGS="-std=c++20 $CXXFLAGS"
  AC_COMPILE_IFELSE(
    [AC_LANG_SOURCE([[#include <span>
                      constinit std::span<int> nothing;]])],
    [AC_MSG_RESULT([yes])],
    [AC_MSG_RESULT([no])
     AC_MSG_ERROR([a C++20 compiler is needed: g++ 11, clang 14 or newer])])
  CXXFLAGS=$mlc_saved_flags

  # config.h is read before any other header, and after the command line's macros.
  AH_BOTTOM([/* The libraries, which are built without exceptions, do not link libstdc++, and its assertions
   call into it. Some distributions' flags turn them on, as g++ 15 does when it does not optimise. */
#if defined __cplusplus && !defined __cpp_exceptions
#undef/**/ _GLIBCXX_ASSERTIONS
#define _GLIBCXX_NO_ASSERTIONS 1
#endif])

  AC_ARG_ENABLE([debug],
    [AS_HELP_STRING([--enable-debug], [check assertions and invariants, at some cost in speed])],
    [], [enable_debug=no])
  AS_IF([test "$enable_debug" = yes],
    [AC_DEFINE([MLC_DEBUG], [1], [Whether assertions and invariants are checked.])])

  AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
  MLC_WARNINGS="-Wall -Wextra -Wshadow -Wformat=2"
  AC_COMPILE_IFELSE(
    [AC_LANG_SOURCE([[static_assert(__clang__);]])],
    [MLC_WARNINGS="$MLC_WARNINGS -Wthread-safety"],
    [MLC_WARNINGS="$MLC_WARNINGS -Wno-missing-field-initializers"])
  AS_IF([test "$enable_werror" = yes], [MLC_WARNINGS="$MLC_WARNINGS -Werror"])
  AC_SUBST([MLC_WARNINGS])

  # The libraries must work on the smallest thread stack, which is 16 KiB. Frames are much larger
  # without optimisation or with a sanitizer, so such builds have no limit.
  AC_COMPILE_IFELSE(
    [AC_LANG_SOURCE([[static_assert(__OPTIMIZE__, "");]])],
    [MLC_FRAME_LIMIT=-Wframe-larger-than=2048], [MLC_FRAME_LIMIT=])
  AS_CASE(["$CXX $CPPFLAGS $CXXFLAGS"], [*-fsanitize=*], [MLC_FRAME_LIMIT=])
  AC_SUBST([MLC_FRAME_LIMIT])
])
