#include <memlocus.h>
#include <stdio.h>

int main(void) {
    char buffer[8] = "";
    mlc_init();
    puts(mlc_kind_string(mlc_kind(buffer)));
    mlc_finalize();
    return 0;
}
