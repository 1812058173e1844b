#include "integration/process/support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void fail(const char* file, int line, const char* condition) {
    dprintf(STDERR_FILENO, "%s:%d: not true: %s\n", file, line, condition);
    _exit(1);
}

int run_scenario(const struct scenario* scenarios, size_t count, char** argv) {
    for (size_t i = 0; i < count && argv[1] != NULL; ++i) {
        if (strcmp(argv[1], scenarios[i].name) != 0) continue;
        scenarios[i].run(argv + 2);
        return 0;
    }
    fprintf(stderr, "%s: no such scenario\n", argv[0]);
    return 2;
}

pthread_t start_thread(void* (*body)(void*), void* argument) {
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, body, argument) == 0);
    return thread;
}

void* open_library(const char* path) {
    void* library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    if (library == NULL) fail(__FILE__, __LINE__, dlerror());
    return library;
}

void* symbol(void* library, const char* name) {
    void* address = dlsym(library, name);
    if (address == NULL) fail(__FILE__, __LINE__, name);
    return address;
}

void* driver;
static void* context;

/* Found once, so that threads that allocate do not queue for the loader's lock. */
static struct {
    int (*allocate)(void*, size_t);
    int (*allocate_managed)(void*, size_t, unsigned);
    int (*allocate_pinned)(void*, size_t, unsigned);
    int (*allocate_async)(void*, size_t, void*);
    int (*free)(void*);
    int (*free_pinned)(void*);
    int (*free_async)(void*, void*);
    int (*attribute)(void*, int, void*);
    int (*set_context)(void*);
} cuda;

#define FIND(member, name) (cuda.member = (__typeof__(cuda.member))symbol(driver, name))

void open_driver(void) { use_driver(open_library("libcuda.so.1")); }

void use_driver(void* library) {
    driver = library;
    FIND(allocate, "cuMemAlloc_v2");
    FIND(allocate_managed, "cuMemAllocManaged");
    FIND(allocate_pinned, "cuMemHostAlloc");
    FIND(allocate_async, "cuMemAllocAsync");
    FIND(free, "cuMemFree_v2");
    FIND(free_pinned, "cuMemFreeHost");
    FIND(free_async, "cuMemFreeAsync");
    FIND(attribute, "cuPointerGetAttribute");
    FIND(set_context, "cuCtxSetCurrent");
}

void start_cuda(void) {
    open_driver();
    REQUIRE(CU(cuInit, 0U) == 0);
    REQUIRE(CU(cuDevicePrimaryCtxRetain, &context, 0) == 0);
    enter_context();
}

void enter_context(void) { REQUIRE(cuda.set_context(context) == 0); }

struct buffer allocate(enum way way) {
    enum { ATTACH_GLOBAL = 1 };
    /* A large one gets address space of its own, which the driver maps and unmaps. */
    struct buffer buffer = {NULL, way == LARGE ? 40 << 20 : 4096, way};
    void* out = &buffer.base;
    REQUIRE((way == MANAGED  ? cuda.allocate_managed(out, buffer.length, ATTACH_GLOBAL)
             : way == PINNED ? cuda.allocate_pinned(out, buffer.length, 0)
             : way == POOLED ? cuda.allocate_async(out, buffer.length, NULL)
                             : cuda.allocate(out, buffer.length)) == 0);
    return buffer;
}

void release(struct buffer buffer) {
    REQUIRE((buffer.way == PINNED   ? cuda.free_pinned(buffer.base)
             : buffer.way == POOLED ? cuda.free_async(buffer.base, NULL)
                                    : cuda.free(buffer.base)) == 0);
}

mlc_kind_t kind_of(struct buffer buffer) {
    if (buffer.way == MANAGED) return MLC_KIND_MANAGED;
    return buffer.way == PINNED ? MLC_KIND_PINNED : MLC_KIND_DEVICE;
}

const struct copy linked = {mlc_init, mlc_kind, mlc_query, mlc_subscribe, mlc_state_get};

struct copy copy_in(void* library) {
#define IN_LIBRARY(name) ((__typeof__(&(name)))symbol(library, #name))
    return (struct copy){IN_LIBRARY(mlc_init), IN_LIBRARY(mlc_kind), IN_LIBRARY(mlc_query),
                         IN_LIBRARY(mlc_subscribe), IN_LIBRARY(mlc_state_get)};
}

mlc_state_t state_of(const struct copy* copy) {
    mlc_state_t state = {.struct_size = sizeof state};
    REQUIRE(copy->state_get(&state) == MLC_OK);
    return state;
}

bool is_in_mode(const struct copy* copy, const char* mode) {
    return strcmp(state_of(copy).mode, mode) == 0;
}

void print_state(const struct copy* copy) {
    const mlc_state_t state = state_of(copy);
    dprintf(STDOUT_FILENO, "%s: %s\n", state.mode, state.reason);
}

void check_live(const struct copy* copy, struct buffer buffer) {
    enum { BUFFER_ID = 7 };
    uint64_t id = 0;
    REQUIRE(cuda.attribute(&id, BUFFER_ID, buffer.base) == 0);

    mlc_info_t info = {.struct_size = sizeof info};
    REQUIRE(copy->kind(buffer.base + buffer.length - 1) == kind_of(buffer));
    REQUIRE(copy->query(buffer.base + 1, buffer.length - 1, &info) == MLC_OK);
    REQUIRE(info.kind == kind_of(buffer) && info.id == id);
    REQUIRE(info.base == buffer.base && info.length == buffer.length);
}

void check_host(const struct copy* copy) {
    char* heap = calloc(1, 64);
    REQUIRE(copy->kind(heap) == MLC_KIND_HOST && copy->kind(&heap) == MLC_KIND_HOST);
    free(heap);
}

void check_every_way(const struct copy* copy) {
    for (enum way way = 0; way < WAYS; ++way) {
        const struct buffer buffer = allocate(way);
        check_live(copy, buffer);
        check_host(copy);
        release(buffer);
        REQUIRE(copy->kind(buffer.base) == MLC_KIND_HOST);
    }
}

static void count_event(const mlc_event_t* event, void* argument) {
    struct tally* tally = argument;
    ADD(*(event->type == MLC_EVENT_ALLOC ? &tally->allocations : &tally->frees), 1);
}

void count_events(const struct copy* copy, struct tally* tally) {
    const mlc_subscription_attr_t attr = {.struct_size = sizeof attr,
                                          .handler = count_event,
                                          .arg = tally,
                                          .events = MLC_EVENT_ALLOC | MLC_EVENT_FREE};
    mlc_subscription_t subscription;
    REQUIRE(copy->subscribe(&attr, &subscription) == MLC_OK);
}
