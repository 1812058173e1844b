/*
 * With -DLIBRARY, what libopen-pal does about SIGSEGV: it sets a handler only where it finds none.
 * Without, a program that has GPU memory before it starts that library, and then touches it.
 */
#include <signal.h>
#include <unistd.h>

#include "driver.h"

int opal_init_util(int* argc, char*** argv);

#ifdef LIBRARY
int opal_util_register_stackhandlers(void);

static void end(int number) { _exit(number); }

int opal_util_register_stackhandlers(void) {
    struct sigaction found;
    sigaction(SIGSEGV, NULL, &found);
    if (found.sa_handler == SIG_DFL) signal(SIGSEGV, end);
    return 0;
}

int opal_init_util(int* argc, char*** argv) {
    return *argc > 0 && *argv != NULL ? opal_util_register_stackhandlers() : -1;
}
#else
int main(int argc, char** argv) {
    enter_context();
    volatile char* buffer = allocate(1);
    /* Each of Open MPI's layers calls it. */
    for (int call = 0; call < 20; ++call) check_result(opal_init_util(&argc, &argv), "starting");
    return *buffer;
}
#endif
