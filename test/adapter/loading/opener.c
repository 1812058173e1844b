/* A program that is linked with no MPI, as Python and Julia are not.
 * Usage: opener STEP...
 *   local:FILE, global:FILE, deep:FILE   opens a library
 *   close                                closes the last one
 *   call:FUNCTION                        calls a function of the last one
 *   main ARGUMENT...                     runs the last one as a program
 *   probe                                says whether the process seems to have Open MPI */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern int opal_init(int* argc, char*** argv) __attribute__((weak));

static void* need(void* result) {
    if (result != NULL) return result;
    fprintf(stderr, "%s\n", dlerror());
    exit(2);
}

/* The rest of `step`, if it starts with `prefix`. */
static const char* after(const char* prefix, const char* step) {
    return strncmp(step, prefix, strlen(prefix)) == 0 ? step + strlen(prefix) : NULL;
}

int main(int argc, char** argv) {
    void* library = NULL;
    int status = 0;
    for (int i = 1; i < argc && status == 0; ++i) {
        const char* rest = NULL;
        if ((rest = after("local:", argv[i]))) {
            library = need(dlopen(rest, RTLD_LAZY | RTLD_LOCAL));
        } else if ((rest = after("global:", argv[i]))) {
            library = need(dlopen(rest, RTLD_LAZY | RTLD_GLOBAL));
        } else if ((rest = after("deep:", argv[i]))) {
            library = need(dlopen(rest, RTLD_LAZY | RTLD_DEEPBIND));
        } else if ((rest = after("call:", argv[i]))) {
            ((void (*)(void))need(dlsym(library, rest)))();
        } else if (strcmp(argv[i], "main") == 0) {
            return ((int (*)(int, char**))need(dlsym(library, "main")))(argc - i, argv + i);
        } else if (strcmp(argv[i], "close") == 0 && library != NULL) {
            status = dlclose(library);
        } else if (strcmp(argv[i], "probe") == 0) {
            printf("dlsym: %s, weak: %s\n", dlsym(RTLD_DEFAULT, "opal_init") ? "yes" : "no",
                   opal_init ? "yes" : "no");
        } else {
            status = 2;
        }
    }
    return status;
}
