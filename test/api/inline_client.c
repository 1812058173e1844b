/* Prints what mlc_is_host says of a stack variable, and how many calls that took. It is C99 and
 * C++. Link it with -Wl,--wrap=mlc_is_host. */
#include <memlocus.h>
#include <stdio.h>

static int calls;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names */
#ifdef __cplusplus
extern "C" {
#endif
int __real_mlc_is_host(const void* ptr, size_t length);
int __wrap_mlc_is_host(const void* ptr, size_t length);
#ifdef __cplusplus
}
#endif

int __wrap_mlc_is_host(const void* ptr, size_t length) {
    ++calls;
    return __real_mlc_is_host(ptr, length);
}
/* NOLINTEND(bugprone-reserved-identifier) */

int main(void) {
    int host = 0;
    if (mlc_init() != MLC_OK) return 1;
    host = mlc_is_host(&host, sizeof host);
    printf("host %d, calls %d\n", host, calls);
    return 0;
}
