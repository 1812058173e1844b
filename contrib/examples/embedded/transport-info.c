#include <stdio.h>

#include "transport.h"

int main(void) {
    char message[] = "hello";
    if (transport_open() != 0) return 1;
    printf("A buffer on the stack goes by %s.\n", transport_copy_method(message));
    transport_close();
    return 0;
}
