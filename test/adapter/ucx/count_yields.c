/* Says whether libucs waited as it started, which it does by yielding, and how long it would wait
 * in a later patch. With an argument, there is a second thread by the time that this loads it. */
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

static long yields;

int sched_yield(void) {
    __atomic_fetch_add(&yields, 1, __ATOMIC_RELAXED);
    return 0;
}

static void* idle(void* unused) {
    pause();
    return unused;
}

int main(int argc, char** argv) {
    (void)argv;
    pthread_t thread;
    if (argc > 1 && pthread_create(&thread, NULL, idle, NULL) != 0) return 1;
    void* ucs = dlopen("libucs.so.0", RTLD_NOW);
    const double* options = ucs != NULL ? dlsym(ucs, "ucm_global_opts") : NULL;
    if (options == NULL) return 1;
    printf("%s; later %.0f ms\n", yields > 0 ? "waited" : "did not wait", options[8] * 1000);
    return 0;
}
