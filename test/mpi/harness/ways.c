#include "ways.h"

#include <limits.h>
#include <stdio.h>

#include "job.h"

static const char* linkage = "static";

BEFORE_MPI(shared_runtime) { linkage = "shared"; }

const ways_t* the_ways(void) {
    static const ways_t* opened;
    if (opened) return opened;
    const char* directory = getenv("MLC_TEST_WAYS");
    REQUIRE(directory, "MLC_TEST_WAYS names no directory");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/lib%s_%s.so", directory, is_simulated() ? "simulated" : "real",
             linkage);
    void* library = dlopen(path, RTLD_LAZY);
    REQUIRE(library, "%s", dlerror());
    opened = dlsym(library, "mlc_test_ways");
    opened->open();
    return opened;
}
