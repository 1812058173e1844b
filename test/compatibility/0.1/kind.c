#include <memlocus.h>
#include <stdio.h>

int main(int argc, char** argv) {
    mlc_init();
    printf("%s\n", mlc_kind_string(mlc_kind(argv[argc - 1]))); /* host */
    mlc_finalize();
    return 0;
}
