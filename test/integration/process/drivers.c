/* Drivers that are unusual: one that forwards to another library, an old one, and none at all. */
#include <link.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "integration/process/support.h"

#define MIB ((size_t)1 << 20)

static void start_context(void) {
    void* context = NULL;
    REQUIRE(CU(cuInit, 0U) == 0);
    REQUIRE(CU(cuDevicePrimaryCtxRetain, &context, 0) == 0);
    REQUIRE(CU(cuCtxSetCurrent, context) == 0);
}

static mlc_info_t query(const void* pointer, size_t length) {
    mlc_info_t info = {.struct_size = sizeof info};
    REQUIRE(mlc_query(pointer, length, &info) == MLC_OK);
    return info;
}

/* ---- A driver that forwards ---- */

/* Takes "early" or "late". Memory comes straight from the other library, so no hook sees it. */
static void forwarded(char** arguments) {
    const bool early = strcmp(arguments[0], "early") == 0;
    if (early) REQUIRE(mlc_init() == MLC_OK);
    driver = open_library("libcuda.so.1");
    start_context();
    if (!early) REQUIRE(mlc_init() == MLC_OK);

    driver = open_library(getenv("MLC_FORWARDER_TARGET"));
    char* buffer = NULL;
    REQUIRE(CU(cuMemAlloc_v2, &buffer, 40 * MIB) == 0);
    REQUIRE(mlc_kind(buffer) == MLC_KIND_DEVICE);
    REQUIRE((query(buffer, 40 * MIB).capabilities & MLC_CAP_CACHEABLE) == 0);
    REQUIRE(CU(cuMemFree_v2, buffer) == 0);
    REQUIRE(mlc_kind(buffer) == MLC_KIND_HOST);
    check_host(&linked);
    print_state(&linked);
}

/* Opens a library after the driver and before mlc_init, which must not start CUDA. */
static void beside(char** arguments) {
    open_driver();
    open_library(arguments[0]);
    REQUIRE(mlc_init() == MLC_OK && SIM(calls)("cuInit") == 0);
    start_cuda();
    check_every_way(&linked);
    print_state(&linked);
}

/* ---- A second driver ---- */

static void check_not_host(struct buffer buffer) {
    const mlc_kind_t kind = mlc_kind(buffer.base);
    REQUIRE(kind == kind_of(buffer) || kind == MLC_KIND_UNKNOWN);
    REQUIRE(!mlc_is_host(buffer.base, buffer.length));
    mlc_info_t info = {.struct_size = sizeof info};
    mlc_query(buffer.base, buffer.length, &info);
    REQUIRE(info.kind == kind);
}

/* Takes the second's path, and how it comes: "after" mlc_init, "before" it, "beside" a first that
 * is in use, or in another "namespace". */
static void second_driver(char** arguments) {
    const char* how = arguments[1];
    struct buffer first = {0};
    if (strcmp(how, "before") == 0) {
        open_library("libcuda.so.1");
    } else {
        REQUIRE(mlc_init() == MLC_OK);
        check_host(&linked);
    }
    if (strcmp(how, "beside") == 0) {
        start_cuda();
        first = allocate(PLAIN);
    }
    void* second = strcmp(how, "namespace") == 0 ? dlmopen(LM_ID_NEWLM, arguments[0], RTLD_NOW)
                                                 : open_library(arguments[0]);
    REQUIRE(second != NULL);
    use_driver(second);
    start_context();
    const struct buffer early = allocate(LARGE);
    if (strcmp(how, "before") == 0) REQUIRE(mlc_init() == MLC_OK);

    check_not_host(early);
    for (enum way way = 0; way < WAYS; ++way) check_not_host(allocate(way));
    if (first.base != NULL) REQUIRE(mlc_kind(first.base) == MLC_KIND_DEVICE);
    check_host(&linked);
    print_state(&linked);
}

/* As a plugin with a search path of its own would. */
static void stub_is_not_left_loaded(char** arguments) {
    (void)arguments;
    REQUIRE(mlc_init() == MLC_OK);
    check_host(&linked);
    REQUIRE(dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD) == NULL);
    print_state(&linked);
}

/* ---- A driver without the mapping attributes ---- */

static const uint64_t kNone = 0;

static void map_chunk(char* base, size_t length) {
    const struct {
        int type, handle_types, location_type, location;
        uint64_t rest[2];
    } on_device = {.type = 1, .location_type = 1};
    uint64_t handle = 0;
    REQUIRE(CU(cuMemCreate, &handle, length, &on_device, kNone) == 0);
    REQUIRE(CU(cuMemMap, base, length, kNone, handle, kNone) == 0);
}

static void check_chunk(char* base, size_t length, size_t offset, uint64_t most_calls) {
    const uint64_t before = SIM(calls)(NULL);
    const mlc_info_t info = query(base + offset, MIB);
    REQUIRE(info.kind == MLC_KIND_DEVICE && info.origin == MLC_ORIGIN_VMM);
    REQUIRE(info.base == base && info.length == length);
    REQUIRE(SIM(calls)(NULL) - before <= most_calls);
}

/* Takes "early" or "late". Three chunks touch each other, with gaps on both sides. */
static void old_mappings(char** arguments) {
    static struct tally tally;
    driver = open_library("libcuda.so.1");
    REQUIRE(dlsym(driver, "cuMemGetHandleForAddressRange") == NULL);
    if (strcmp(arguments[0], "early") == 0) REQUIRE(mlc_init() == MLC_OK);
    start_context();
    char* reserved = NULL;
    REQUIRE(CU(cuMemAddressReserve, &reserved, 4096 * MIB, kNone, kNone, kNone) == 0);
    char *first = reserved + 6 * MIB, *second = first + 2 * MIB, *third = second + 1022 * MIB;
    map_chunk(first, 2 * MIB);
    map_chunk(second, 1022 * MIB);
    map_chunk(third, 6 * MIB);
    REQUIRE(mlc_init() == MLC_OK);
    REQUIRE(mlc_kind(reserved) == MLC_KIND_HOST); /* and it learns which attributes there are */

    check_chunk(first, 2 * MIB, MIB, 8);
    check_chunk(second, 1022 * MIB, 333 * MIB + 1, 40);
    check_chunk(third, 6 * MIB, 0, 12);
    mlc_info_t info = {.struct_size = sizeof info};
    REQUIRE(mlc_query(second - 1, 2, &info) == MLC_ERR_RANGE_SPANS);
    REQUIRE(mlc_kind(first - 1) == MLC_KIND_HOST && mlc_kind(third + 6 * MIB) == MLC_KIND_HOST);

    count_events(&linked, &tally);
    const bool sees_frees = (state_of(&linked).hooks & MLC_HOOKS_BISTRO) != 0;
    REQUIRE(CU(cuMemUnmap, first, 2 * MIB) == 0);
    REQUIRE(tally.frees == (sees_frees ? 1 : 0));
    REQUIRE(mlc_kind(first) == MLC_KIND_HOST && mlc_kind(second) == MLC_KIND_DEVICE);

    map_chunk(first, 2 * MIB); /* and never looked up */
    REQUIRE(CU(cuMemUnmap, first, 1030 * MIB) == 0);
    REQUIRE(tally.frees == (sees_frees ? 4 : 0));
    REQUIRE(mlc_kind(second) == MLC_KIND_HOST && mlc_kind(third) == MLC_KIND_HOST);
}

/* The one chunk lies between the multiples of any long step. */
static void long_range(char** arguments) {
    (void)arguments;
    const size_t length = 65536 * MIB;
    char* reserved = NULL;
    start_cuda();
    REQUIRE(CU(cuMemAddressReserve, &reserved, length, kNone, kNone, kNone) == 0);
    map_chunk(reserved + 1000 * MIB + (14 * MIB - (uintptr_t)reserved % (8 * MIB)), 2 * MIB);
    REQUIRE(mlc_init() == MLC_OK);
    mlc_info_t info = {.struct_size = sizeof info};
    REQUIRE(mlc_query(reserved, length, &info) == MLC_ERR_RANGE_MIXED);
    REQUIRE(query(reserved + 2000 * MIB, length / 2).kind == MLC_KIND_HOST);
}

static void old_pool(char** arguments) {
    (void)arguments;
    static struct tally tally;
    REQUIRE(mlc_init() == MLC_OK);
    start_cuda();
    count_events(&linked, &tally);
    const struct buffer buffer = allocate(POOLED);
    REQUIRE(query(buffer.base, buffer.length).origin == MLC_ORIGIN_POOL);
    release(buffer);
    REQUIRE(tally.frees == ((state_of(&linked).hooks & MLC_HOOKS_BISTRO) != 0));
}

/* ---- No driver ---- */

static sem_t lock_is_held, lookups_are_done;

/* The time limit only turns a hang into a failure. */
static int wait_under_lock(struct dl_phdr_info* info, size_t size, void* unused) {
    (void)info, (void)size, (void)unused;
    const struct timespec limit = {.tv_sec = time(NULL) + 20};
    sem_post(&lock_is_held);
    const bool lookups_got_past_the_lock = sem_timedwait(&lookups_are_done, &limit) == 0;
    REQUIRE(lookups_got_past_the_lock);
    return 1;
}

static void* hold_loader_lock(void* unused) {
    dl_iterate_phdr(wait_under_lock, NULL);
    return unused;
}

static void look_up_while_loader_is_locked(void) {
    check_host(&linked); /* may look at what has been loaded */
    const pthread_t holder = start_thread(hold_loader_lock, NULL);
    REQUIRE(sem_wait(&lock_is_held) == 0);
    REQUIRE(mlc_kind(&holder) == MLC_KIND_HOST);
    REQUIRE(query(&holder, sizeof holder).kind == MLC_KIND_HOST);
    sem_post(&lookups_are_done);
    pthread_join(holder, NULL);
}

/* Takes the path of any library. */
static void absent(char** arguments) {
    REQUIRE(sem_init(&lock_is_held, 0, 0) == 0 && sem_init(&lookups_are_done, 0, 0) == 0);
    look_up_while_loader_is_locked();
    REQUIRE(mlc_init() == MLC_OK && state_of(&linked).driver_path == NULL);
    look_up_while_loader_is_locked();
    void* library = open_library(arguments[0]);
    look_up_while_loader_is_locked();
    dlclose(library);
    look_up_while_loader_is_locked();
}

static int stop;

static void* look_up_host_memory(void* unused) {
    while (!LOAD(stop)) check_host(&linked);
    return unused;
}

/* Takes the paths of any library and of the driver. The driver takes that library's place, so the
 * loader's list is as long as it was. */
static void arriving(char** arguments) {
    REQUIRE(mlc_init() == MLC_OK && state_of(&linked).driver_path == NULL);
    const pthread_t reader = start_thread(look_up_host_memory, NULL);
    for (int i = 0; i < 200; ++i) dlclose(open_library(arguments[0]));
    ADD(stop, 1);
    pthread_join(reader, NULL);

    void* library = open_library(arguments[0]);
    check_host(&linked);
    dlclose(library);
    open_library(arguments[1]);
    start_cuda();
    check_every_way(&linked);
    print_state(&linked);
}

int main(int argc, char** argv) {
    (void)argc;
    static const struct scenario scenarios[] = {{"forwarded", forwarded},
                                                {"beside", beside},
                                                {"old-mappings", old_mappings},
                                                {"old-pool", old_pool},
                                                {"absent", absent},
                                                {"arriving", arriving},
                                                {"second", second_driver},
                                                {"stub", stub_is_not_left_loaded},
                                                {"long-range", long_range}};
    return run_scenario(scenarios, COUNT(scenarios), argv);
}
