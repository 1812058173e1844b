include src/tools/check/Makefile.inc
