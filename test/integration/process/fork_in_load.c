/* Forks while another thread opens a library. Each walk that memlocus makes of the loader's list is
 * drawn out, and a child that inherited the list's lock ends by its alarm. */
#include <dlfcn.h>
#include <link.h>
#include <sys/wait.h>
#include <unistd.h>

#include "integration/process/support.h"

typedef int visitor(struct dl_phdr_info*, size_t, void*);

static __thread bool is_opener;
static int slow_walks, opened;

static int linger(struct dl_phdr_info* info, size_t size, void* unused) {
    (void)info, (void)size, (void)unused;
    if (is_opener) {
        ADD(slow_walks, 1);
        usleep(10000);
    }
    return 1;
}

__attribute__((visibility("default"))) int dl_iterate_phdr(visitor* visit, void* data) {
    static __typeof__(&dl_iterate_phdr) walk;
    if (walk == NULL) walk = symbol(RTLD_NEXT, "dl_iterate_phdr");
    walk(linger, NULL);
    return walk(visit, data);
}

static void* open_one(void* unused) {
    is_opener = true;
    open_library("libresolv.so.2");
    ADD(opened, 1);
    return unused;
}

int main(void) {
    REQUIRE(mlc_init() == MLC_OK);
    const pthread_t opener = start_thread(open_one, NULL);
    for (int seen = 0; !LOAD(opened); usleep(100)) {
        if (LOAD(slow_walks) == seen) continue;
        const pid_t child = fork();
        if (child == 0) {
            alarm(20);
            _exit(dl_iterate_phdr(linger, NULL) != 1);
        }
        seen = LOAD(slow_walks);
        int status = -1;
        REQUIRE(child > 0 && waitpid(child, &status, 0) == child && status == 0);
    }
    pthread_join(opener, NULL);
    REQUIRE(slow_walks > 0 || !is_in_mode(&linked, "bistro"));
    return 0;
}
