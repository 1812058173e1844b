/* Stands in for Open MPI's libraries. Each part is built as a library of its own. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#if defined(OPAL) /* its value names the copy */

int opal_init(int* argc, char*** argv) {
    Dl_info caller;
    (void)argc;
    (void)argv;
    const int is_adapter = dladdr(__builtin_return_address(0), &caller) != 0 &&
                           strstr(caller.dli_fname, "libmemlocus-mpi") != NULL;
    printf("%s:%s ", OPAL, is_adapter ? "adapter" : "direct");
    return -1;
}

#elif defined(TOOL)

int opal_init(int* argc, char*** argv) {
    printf("tool ");
    return ((int (*)(int*, char***))dlsym(RTLD_NEXT, "opal_init"))(argc, argv);
}

#elif defined(PROBE)

extern int opal_init(int* argc, char*** argv) __attribute__((weak));

__attribute__((constructor)) static void probe(void) {
    printf("constructor: %s\n", opal_init || dlsym(RTLD_DEFAULT, "opal_init") ? "yes" : "no");
}

#else

extern int opal_init(int* argc, char*** argv);

static int (*volatile table[])(int*, char***) = {opal_init};

__attribute__((constructor)) void by_call(void) { opal_init(NULL, NULL); }

void by_table(void) { table[0](NULL, NULL); }

/* The component is found only by this library's own search path. */
void open_component(void) {
    if (dlopen("libcomponent.so", RTLD_LAZY) == NULL) puts(dlerror());
}

#endif
