noinst_LTLIBRARIES += src/tools/libcommand.la
src_tools_libcommand_la_SOURCES = \
    src/tools/command_line.cpp src/tools/command_line.hpp \
    src/tools/output.cpp src/tools/output.hpp

include src/tools/check/Makefile.inc
include src/tools/doctor/Makefile.inc
include src/tools/report/Makefile.inc

# The command finds its libraries relative to itself, so an installed prefix can be moved.
bin_PROGRAMS += src/tools/memlocus
src_tools_memlocus_SOURCES = \
    src/tools/command.hpp \
    src/tools/elf_file.cpp src/tools/elf_file.hpp \
    src/tools/info.cpp \
    src/tools/main.cpp \
    src/tools/merger.cpp src/tools/merger.hpp \
    src/tools/mps/child.cpp src/tools/mps/child.hpp \
    src/tools/mps/daemon.cpp src/tools/mps/daemon.hpp \
    src/tools/mps/gpus.cpp src/tools/mps/gpus.hpp \
    src/tools/mps/keeper.cpp src/tools/mps/keeper.hpp \
    src/tools/mps/mps.cpp src/tools/mps/mps.hpp \
    src/tools/run.cpp \
    src/tools/ucx_conf.cpp src/tools/ucx_conf.hpp \
    src/tools/ucx_differences.cpp src/tools/ucx_differences.hpp
src_tools_memlocus_LDFLAGS = \
    -Wl,-rpath,'$$ORIGIN'/"`realpath -ms --relative-to='$(bindir)' '$(libdir)'`"
src_tools_memlocus_LDADD = src/tools/doctor/libdoctor.la \
    src/tools/check/libcheck.la src/stack/libstack.la src/api/libmemlocus.la \
    src/config/libconfig.la src/base/libbase.la -ldl -lrt
