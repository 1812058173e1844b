/* Like a preloaded tool: its definition has no version, but it has a version table, for libc. */
#include <unistd.h>

int provided(void) { return getpid() > 0 ? 7 : 0; }
