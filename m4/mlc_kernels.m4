# MLC_KERNELS
# Sets KERNEL_COMPILE, the command that compiles src/transfer/kernels/kernels.cu. It follows MLC_TEST_TOOLS,
# which looks for nvcc.
AC_DEFUN([MLC_KERNELS], [
  AC_ARG_WITH([kernels],
    [AS_HELP_STRING([--with-kernels=nvcc|clang|no],
      [what compiles the GPU kernels; by default nvcc if it works, and else clang])],
    [], [with_kernels=yes])
  AC_ARG_VAR([CLANG], [the clang that compiles the GPU kernels])
  AS_CASE([$enable_adapters,$with_kernels],
    [no,*|*,no], [mlc_compilers=],
    [*,yes], [mlc_compilers="nvcc clang"],
    [*,nvcc|*,clang], [mlc_compilers=$with_kernels],
    [AC_MSG_ERROR([--with-kernels takes nvcc, clang or no])])

  mlc_kernels=no
  KERNEL_COMPILE=
  echo '__attribute__((global)) void nothing() {}' >conftest.cu
  for mlc_compiler in $mlc_compilers; do
    AS_IF([test $mlc_compiler = nvcc], [
      test -n "$NVCC" || continue
      # Code for each family of cards that it knows, and PTX for all others.
      mlc_command="$NVCC -std=c++17 -fatbin -Xfatbin=-compress-all"
      mlc_command="$mlc_command -gencode=arch=compute_75,code=compute_75"
      mlc_cards=
      for mlc_card in $("$NVCC" --list-gpu-code 2>/dev/null | sed -nE 's/^sm_(70|80|90|100|120)$/\1/p'); do
        mlc_cards="$mlc_cards -gencode=arch=compute_$mlc_card,code=sm_$mlc_card"
      done
    ], [
      AC_PATH_PROGS([CLANG],
        [clang m4_for([version], [22], [14], [-1], [clang-version ])])
      test -n "$CLANG" || continue
      # The path keeps it from a toolkit, which may be newer than it understands.
      mlc_command="$CLANG -x cuda -std=c++17 -O3 -S --cuda-device-only --cuda-gpu-arch=sm_70"
      mlc_command="$mlc_command -ffreestanding -nocudainc -nocudalib --cuda-path=/nonexistent"
      mlc_command="$mlc_command -Xclang -target-feature -Xclang +ptx63"
      mlc_cards=
    ])
    AC_MSG_CHECKING([whether $mlc_compiler compiles GPU kernels])
    AS_IF([$mlc_command conftest.cu -o conftest.image >&AS_MESSAGE_LOG_FD 2>&1],
      [AC_MSG_RESULT([yes])
       KERNEL_COMPILE=$mlc_command$mlc_cards
       mlc_kernels="by $mlc_compiler"
       break],
      [AC_MSG_RESULT([no])])
  done
  rm -f conftest.cu conftest.image
  AS_IF([test -n "$mlc_compilers" && test -z "$KERNEL_COMPILE"],
    [AC_MSG_ERROR([the GPU kernels need nvcc or clang: install clang, or give --without-kernels, which makes most GPU messages slower])])
  AC_SUBST([KERNEL_COMPILE])
])
