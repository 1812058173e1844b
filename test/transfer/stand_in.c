/* Makes a call from a library that has a transport's name. */

#include <stddef.h>

typedef int copy_function(unsigned long long to, unsigned long long from, size_t size,
                          void* stream);

int copy_as_transport(copy_function* copy, unsigned long long to, unsigned long long from,
                      size_t size, void* stream) {
    const volatile int result = copy(to, from, size, stream); /* so that it is no tail call */
    return result;
}
