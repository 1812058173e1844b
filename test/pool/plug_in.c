/* Uses the library as PyTorch's pluggable allocator does: opened by name, with nothing set up. */
#include <dlfcn.h>
#include <stdio.h>

#include "memlocus.h"

#define FIND(library, name) ((__typeof__(&(name)))dlsym((library), #name))

int main(void) {
    void* library = dlopen("libmemlocus.so.0", RTLD_LAZY);
    if (library == NULL) return 1;
    void* first = FIND(library, mlc_torch_alloc)(1000, 0, NULL);
    FIND(library, mlc_torch_free)(first, 1000, 0, NULL);
    void* second = FIND(library, mlc_torch_alloc)(1000, 0, NULL);
    printf("%s %s\n", FIND(library, mlc_kind_string)(FIND(library, mlc_kind)(second)),
           first == second ? "reused" : "fresh");
    return 0;
}
