/* A libcuda.so.1 that imports mmap, and passes every call on to the real driver.
 *
 *   MLC_FORWARDER_TARGET   the driver's path
 *   MLC_FORWARDER_LOADS    when it opens that: "at-first-call" or "at-init". If unset, the driver
 *                          is a dependency, and this library keeps no pointer to it
 *   MLC_FORWARDER_ENTRIES  what cuGetProcAddress hands out: "theirs"; "own"; or "own-at-first",
 *                          which is theirs once the driver is loaded
 *
 * With -DFEW_ENTRIES it leaves most entries to be found in its dependency. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { NOT_INITIALIZED = 3, NOT_FOUND = 500 };

static void* target;

static bool is_set(const char* variable, const char* value) {
    const char* found = getenv(variable);
    return found != NULL && strcmp(found, value) == 0;
}

static int own_entry(const char* name, void** entry) {
    char symbol[128] = {0};
    strncat(symbol, name, sizeof symbol - sizeof "_v2");
    void* self = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    void* plain = dlsym(self, symbol);
    void* second = dlsym(self, strcat(symbol, "_v2"));
    *entry = second != NULL ? second : plain;
    return *entry != NULL ? 0 : NOT_FOUND;
}

static int forward(const char* name, void* a, void* b, void* c, void* d, void* e, void* f) {
    const bool is_init = strcmp(name, "cuInit") == 0;
    if (is_init) munmap(mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
    if (is_set("MLC_FORWARDER_LOADS", "at-first-call") ||
        (is_set("MLC_FORWARDER_LOADS", "at-init") && is_init)) {
        target = dlopen(getenv("MLC_FORWARDER_TARGET"), RTLD_LAZY | RTLD_LOCAL);
    }
    const bool loaded = target != NULL || getenv("MLC_FORWARDER_LOADS") == NULL;
    if (strncmp(name, "cuGetProcAddress", strlen("cuGetProcAddress")) == 0 &&
        (is_set("MLC_FORWARDER_ENTRIES", "own") ||
         (is_set("MLC_FORWARDER_ENTRIES", "own-at-first") && !loaded))) {
        return own_entry(a, b);
    }
    if (!loaded) return NOT_INITIALIZED;
    int (*function)(void*, void*, void*, void*, void*, void*) = NULL;
    *(void**)&function = dlsym(target != NULL ? target : RTLD_NEXT, name);
    return function != NULL ? function(a, b, c, d, e, f) : NOT_FOUND;
}

#define FORWARD(symbol)                                                \
    int symbol(void* a, void* b, void* c, void* d, void* e, void* f) { \
        return forward(#symbol, a, b, c, d, e, f);                     \
    }

#ifdef FEW_ENTRIES
FORWARD(cuInit)
FORWARD(cuPointerGetAttributes)
#else
#define SIM_ENTRY(symbol, ...) FORWARD(symbol)
#include "sim/driver/entries.def"
#endif
