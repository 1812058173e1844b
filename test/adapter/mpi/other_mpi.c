/* Stands in for a program and an MPI that is not Open MPI. Link it with -rdynamic. */
#include <stdio.h>

int PMPI_Init(void) { return puts("the other MPI has started") < 0; }

int main(void) { return PMPI_Init(); }
