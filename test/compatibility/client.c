/*
 * A program as it would be written for release 0.1. It calls every function of that release.
 * Do not adapt it to later changes: if it fails, so do users' programs.
 *
 * Usage: client PART    (one of the names in main)
 */
#define _POSIX_C_SOURCE 200809L
#include <memlocus.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "report/driver.h"

#define EXPECT(condition)  \
    ((condition) ? (void)0 \
                 : (fprintf(stderr, "line %d: not true: %s\n", __LINE__, #condition), exit(1)))
#define EXPECT_OK(call) EXPECT((call) == MLC_OK)
#define EXPECT_TEXT(actual, expected) EXPECT(strcmp(actual, expected) == 0)
#define SIZED(type, name) type name = {.struct_size = sizeof(type)}

enum { LENGTH = 4096 };

static void names(void) {
    int major = -1, minor = -1, patch = -1;
    EXPECT(sscanf(mlc_version(), "%d.%d.%d", &major, &minor, &patch) == 3);
    EXPECT(major > MLC_VERSION_MAJOR || minor >= MLC_VERSION_MINOR);
    EXPECT_TEXT(mlc_kind_string(MLC_KIND_DEVICE), "device");
    EXPECT_TEXT(mlc_origin_string(MLC_ORIGIN_POOL_IMPORT), "pool-import");
    EXPECT_TEXT(mlc_path_string(MLC_PATH_LEGACY_IPC), "legacy-ipc");
    EXPECT(strcmp(mlc_status_string(MLC_ERR_IO), mlc_status_string(MLC_OK)) != 0);
    EXPECT(strstr(mlc_refusal_reason(MLC_REFUSAL_POOL_MEMORY), "cudaMallocAsync") != NULL);
    EXPECT(strstr(mlc_refusal_cure(MLC_REFUSAL_POOL_MEMORY), "mlc_pool_alloc") != NULL);
}

static void lookups(void) {
    char* buffer = allocate(LENGTH);
    SIZED(mlc_info_t, info);
    EXPECT(mlc_kind(&info) == MLC_KIND_HOST);
    EXPECT(mlc_kind(buffer + LENGTH - 1) == MLC_KIND_DEVICE);

    EXPECT_OK(mlc_query(buffer + 8, 16, &info));
    EXPECT(info.kind == MLC_KIND_DEVICE && info.device == 0 && info.origin == MLC_ORIGIN_PLAIN);
    EXPECT(info.base == buffer && info.length == LENGTH && info.offset == 8);
    EXPECT(info.id != 0 && info.context != NULL && (info.capabilities & MLC_CAP_LEGACY_IPC));
    EXPECT(mlc_query(buffer, SIZE_MAX, &info) == MLC_ERR_RANGE_WRAPS);

    EXPECT_OK(mlc_query(&info, 1, &info));
    EXPECT(info.kind == MLC_KIND_HOST && info.device == -1 && info.base == NULL);
}

typedef struct {
    int count;
    mlc_event_t last;
} heard_t;

static void hear(const mlc_event_t* event, void* arg) {
    heard_t* heard = arg;
    EXPECT(event->struct_size >= sizeof *event && event->info->struct_size >= sizeof *event->info);
    EXPECT(event->info->kind == MLC_KIND_DEVICE && event->info->base == event->base);
    heard->last = *event;
    ++heard->count;
}

static void events(void) {
    heard_t heard = {0};
    void* older = allocate(LENGTH);
    mlc_subscription_t subscription;
    SIZED(mlc_subscription_attr_t, attr);
    attr.handler = hear;
    attr.arg = &heard;
    attr.events = MLC_EVENT_ALLOC | MLC_EVENT_FREE;
    attr.flags = MLC_SUBSCRIBE_REPLAY;
    EXPECT_OK(mlc_subscribe(&attr, &subscription));
    EXPECT(heard.count == 1 && heard.last.base == older);
    EXPECT(heard.last.flags == MLC_EVENT_FLAG_REPLAYED);

    void* buffer = allocate(100);
    EXPECT(heard.count == 2 && heard.last.type == MLC_EVENT_ALLOC && heard.last.base == buffer);
    release(buffer);
    EXPECT(heard.count == 3 && heard.last.type == MLC_EVENT_FREE && heard.last.length == 100);
    EXPECT(heard.last.subscription.value == subscription.value);

    EXPECT_OK(mlc_unsubscribe(subscription));
    release(older);
    EXPECT(heard.count == 3 && mlc_unsubscribe(subscription) == MLC_ERR_STALE_HANDLE);

    EXPECT_OK(mlc_subscribe(&attr, &subscription));
    mlc_finalize();
    EXPECT(mlc_unsubscribe(subscription) == MLC_ERR_STALE_HANDLE);
}

static void regions(void) {
    char* buffer = allocate(LENGTH);
    mlc_region_t outer, inner;
    SIZED(mlc_region_attr_t, attr);
    attr.name = "halo";
    EXPECT_OK(mlc_register(buffer, LENGTH, NULL, &outer));
    EXPECT_OK(mlc_register(buffer + 256, 512, &attr, &inner));

    SIZED(mlc_info_t, info);
    EXPECT_OK(mlc_query(buffer + 300, 1, &info));
    EXPECT(info.region.value == inner.value);
    EXPECT(info.region_base == buffer + 256 && info.region_length == 512);

    SIZED(mlc_region_info_t, about);
    EXPECT_OK(mlc_region_get(inner, &about));
    EXPECT(about.parent.value == outer.value && about.kind == MLC_KIND_DEVICE && !about.expired);
    EXPECT_TEXT(about.name, "halo");

    release(buffer);
    EXPECT_OK(mlc_region_get(inner, &about));
    EXPECT(about.expired);
    EXPECT_OK(mlc_deregister(inner));
    EXPECT(mlc_deregister(inner) == MLC_ERR_STALE_HANDLE);
}

static void routes(void) {
    SIZED(mlc_peer_t, peer);
    SIZED(mlc_route_t, route);
    peer.locality = MLC_PEER_THIS_NODE;
    EXPECT_OK(mlc_route_get(allocate(LENGTH), LENGTH, &peer, &route));
    EXPECT(route.paths[0] == MLC_PATH_LEGACY_IPC &&
           route.paths[route.count - 1] == MLC_PATH_STAGED);
    EXPECT(route.refusals[MLC_PATH_DIRECT] == MLC_REFUSAL_OTHER_PROCESS);
    EXPECT_OK(mlc_route_get(allocate_async(LENGTH), LENGTH, &peer, &route));
    EXPECT(route.refusals[MLC_PATH_LEGACY_IPC] == MLC_REFUSAL_POOL_MEMORY);
}

static mlc_pool_info_t about_pool(mlc_pool_t pool) {
    SIZED(mlc_pool_info_t, info);
    EXPECT_OK(mlc_pool_get(pool, &info));
    return info;
}

static void pools(void) {
    mlc_pool_t pool;
    void* block = NULL;
    SIZED(mlc_pool_attr_t, attr);
    attr.kind = MLC_KIND_PINNED;
    EXPECT_OK(mlc_pool_create(&attr, &pool));
    EXPECT_OK(mlc_pool_alloc(pool, LENGTH, NULL, &block));
    EXPECT(mlc_kind(block) == MLC_KIND_PINNED && (uintptr_t)block % MLC_POOL_ALIGNMENT == 0);
    EXPECT(about_pool(pool).used == LENGTH && about_pool(pool).slabs == 1);
    EXPECT_OK(mlc_pool_free(block, NULL));
    EXPECT(mlc_pool_free(block, NULL) == MLC_ERR_DOUBLE_FREE);
    EXPECT_OK(mlc_pool_trim(pool, 0));
    EXPECT(about_pool(pool).reserved == 0 && about_pool(pool).allocations == 1);
    EXPECT_OK(mlc_pool_destroy(pool));
    EXPECT(mlc_pool_trim(pool, 0) == MLC_ERR_STALE_HANDLE);

    EXPECT_OK(mlc_pool_default(MLC_KIND_DEVICE, MLC_CURRENT_DEVICE, &pool));
    block = mlc_torch_alloc(LENGTH, 0, NULL);
    EXPECT(mlc_kind(block) == MLC_KIND_DEVICE && about_pool(pool).blocks == 1);
    mlc_torch_free(block, LENGTH, 0, NULL);
    EXPECT(about_pool(pool).blocks == 0);
}

static void markers(void) {
    mlc_marker_t of_stream, of_context;
    int reached = 0;
    EXPECT_OK(mlc_marker_record_stream(NULL, &of_stream));
    EXPECT_OK(mlc_marker_wait_stream(of_stream, NULL));
    EXPECT_OK(mlc_marker_record_context(NULL, &of_context));
    EXPECT_OK(mlc_marker_wait(of_context));
    EXPECT_OK(mlc_marker_poll(of_stream, &reached));
    EXPECT(reached == 1);
    EXPECT_OK(mlc_marker_destroy(of_stream));
    EXPECT(mlc_marker_poll(of_stream, &reached) == MLC_ERR_STALE_HANDLE);
}

static void introspection(void) {
    SIZED(mlc_state_t, state);
    EXPECT_OK(mlc_state_get(&state));
    EXPECT_TEXT(state.mode, "bistro");
    EXPECT_TEXT(state.reason, "");
    EXPECT(state.hooks == MLC_HOOKS_BISTRO && state.driver_version >= 12000);
    EXPECT(strstr(state.driver_path, "libcuda.so") != NULL);

    size_t index = 0;
    SIZED(mlc_hook_t, hook);
    do {
        EXPECT_OK(mlc_hook_get(index++, &hook));
    } while (strcmp(hook.name, "cuMemAlloc_v2") != 0);
    EXPECT_TEXT(hook.table, "driver");
    EXPECT(hook.installed == MLC_HOOKS_BISTRO && mlc_hook_get(SIZE_MAX, &hook) == MLC_ERR_NO_MORE);

    index = 0;
    SIZED(mlc_setting_t, setting);
    do {
        EXPECT_OK(mlc_setting_get(index++, &setting));
    } while (strcmp(setting.name, "UCX_MEM_EVENTS") != 0);
    EXPECT_TEXT(setting.value, "yes");
    EXPECT_TEXT(setting.source, "default");
}

/* The suite checks what this prints. */
static void reports(void) {
    EXPECT(mlc_report_write(MLC_REPORT_JSON, 1) == MLC_ERR_NOT_INITIALIZED);
    EXPECT_OK(mlc_report_start());
    mlc_report_adapter("client", 1, "by its own word");
    mlc_report_transfer(allocate_async(LENGTH), LENGTH, 1U << MLC_PATH_LEGACY_IPC);
    EXPECT_OK(mlc_report_write(MLC_REPORT_JSON, 1));
    mlc_log(MLC_LOG_ERROR, "the client says %d", 42);
}

/* A struct at the start of a larger buffer, in which a write past its end shows. */
enum { UNTOUCHED = 0xa5 };
typedef union {
    size_t struct_size;
    unsigned char bytes[1024];
} padded_t;

static void* padded(padded_t* buffer, size_t size) {
    memset(buffer, UNTOUCHED, sizeof *buffer);
    memset(buffer, 0, size);
    buffer->struct_size = size;
    return buffer;
}

static void expect_untouched_from(const padded_t* buffer, size_t size) {
    EXPECT(buffer->struct_size == size);
    for (; size < sizeof *buffer; ++size) EXPECT(buffer->bytes[size] == UNTOUCHED);
}

/* Each size that a struct of results has if it ends before one of its fields, then its whole size.
 */
static const size_t mlc_info_t_sizes[] = {
    offsetof(mlc_info_t, device),        offsetof(mlc_info_t, base),
    offsetof(mlc_info_t, length),        offsetof(mlc_info_t, id),
    offsetof(mlc_info_t, origin),        offsetof(mlc_info_t, capabilities),
    offsetof(mlc_info_t, context),       offsetof(mlc_info_t, offset),
    offsetof(mlc_info_t, region),        offsetof(mlc_info_t, region_base),
    offsetof(mlc_info_t, region_length), sizeof(mlc_info_t)};
static const size_t mlc_region_info_t_sizes[] = {
    offsetof(mlc_region_info_t, length), offsetof(mlc_region_info_t, parent),
    offsetof(mlc_region_info_t, kind),   offsetof(mlc_region_info_t, expired),
    offsetof(mlc_region_info_t, name),   sizeof(mlc_region_info_t)};
static const size_t mlc_route_t_sizes[] = {offsetof(mlc_route_t, paths),
                                           offsetof(mlc_route_t, refusals), sizeof(mlc_route_t)};
static const size_t mlc_pool_info_t_sizes[] = {offsetof(mlc_pool_info_t, backing),
                                               offsetof(mlc_pool_info_t, device),
                                               offsetof(mlc_pool_info_t, flags),
                                               offsetof(mlc_pool_info_t, context),
                                               offsetof(mlc_pool_info_t, limit),
                                               offsetof(mlc_pool_info_t, driver_pool),
                                               offsetof(mlc_pool_info_t, decompress_flag),
                                               offsetof(mlc_pool_info_t, decompress_engine),
                                               offsetof(mlc_pool_info_t, used),
                                               offsetof(mlc_pool_info_t, used_peak),
                                               offsetof(mlc_pool_info_t, reserved),
                                               offsetof(mlc_pool_info_t, reserved_peak),
                                               offsetof(mlc_pool_info_t, blocks),
                                               offsetof(mlc_pool_info_t, allocations),
                                               offsetof(mlc_pool_info_t, slabs),
                                               offsetof(mlc_pool_info_t, free_ranges),
                                               offsetof(mlc_pool_info_t, waits),
                                               sizeof(mlc_pool_info_t)};
static const size_t mlc_state_t_sizes[] = {
    offsetof(mlc_state_t, reason), offsetof(mlc_state_t, driver_path),
    offsetof(mlc_state_t, driver_version), offsetof(mlc_state_t, hooks), sizeof(mlc_state_t)};
static const size_t mlc_hook_t_sizes[] = {offsetof(mlc_hook_t, table), offsetof(mlc_hook_t, reason),
                                          offsetof(mlc_hook_t, installed), sizeof(mlc_hook_t)};
static const size_t mlc_setting_t_sizes[] = {
    offsetof(mlc_setting_t, value),         offsetof(mlc_setting_t, source),
    offsetof(mlc_setting_t, default_value), offsetof(mlc_setting_t, allowed),
    offsetof(mlc_setting_t, help),          sizeof(mlc_setting_t)};

/* `call` fills in `output` at each of those sizes, gives `field` each time, and stays inside. */
#define EXPECT_EVERY_SIZE(type, call, field, value)                                 \
    for (size_t index = 0; index < sizeof type##_sizes / sizeof(size_t); ++index) { \
        padded_t buffer;                                                            \
        type* output = padded(&buffer, type##_sizes[index]);                        \
        EXPECT_OK(call);                                                            \
        EXPECT(output->field == (value));                                           \
        expect_untouched_from(&buffer, type##_sizes[index]);                        \
    }

static void short_outputs(void) {
    void* device = allocate(LENGTH);
    mlc_region_t region;
    mlc_pool_t pool;
    SIZED(mlc_peer_t, peer);
    SIZED(mlc_route_t, route);
    SIZED(mlc_state_t, state);
    SIZED(mlc_hook_t, hook);
    SIZED(mlc_setting_t, setting);
    EXPECT_OK(mlc_register(device, LENGTH, NULL, &region));
    EXPECT_OK(mlc_pool_create(NULL, &pool));
    EXPECT_OK(mlc_route_get(device, 1, &peer, &route));
    EXPECT_OK(mlc_state_get(&state));
    EXPECT_OK(mlc_hook_get(0, &hook));
    EXPECT_OK(mlc_setting_get(0, &setting));

    EXPECT_EVERY_SIZE(mlc_info_t, mlc_query(device, 1, output), kind, MLC_KIND_DEVICE);
    EXPECT_EVERY_SIZE(mlc_info_t, mlc_query(&pool, 1, output), kind, MLC_KIND_HOST);
    EXPECT_EVERY_SIZE(mlc_region_info_t, mlc_region_get(region, output), base, device);
    EXPECT_EVERY_SIZE(mlc_route_t, mlc_route_get(device, 1, &peer, output), count, route.count);
    EXPECT_EVERY_SIZE(mlc_pool_info_t, mlc_pool_get(pool, output), kind, MLC_KIND_DEVICE);
    EXPECT_EVERY_SIZE(mlc_state_t, mlc_state_get(output), mode, state.mode);
    EXPECT_EVERY_SIZE(mlc_hook_t, mlc_hook_get(0, output), name, hook.name);
    EXPECT_EVERY_SIZE(mlc_setting_t, mlc_setting_get(0, output), name, setting.name);

    mlc_info_t unsized = {0};
    EXPECT(mlc_query(device, 1, &unsized) == MLC_ERR_INVALID_ARGUMENT);
}

/* The size that a struct had before `field`, or with `whole` its size in 0.1. */
#define SIZE_BEFORE(type, field) (whole ? sizeof(type) : offsetof(type, field))

/* What lies past an input's size is no valid value of any field, so reading it makes a call fail.
 */
static void inputs_of_size(int whole) {
    void* device = allocate(LENGTH);
    padded_t buffer;

    mlc_region_t region;
    mlc_region_attr_t* region_attr = padded(&buffer, SIZE_BEFORE(mlc_region_attr_t, kind));
    region_attr->name = "short";
    EXPECT_OK(mlc_register(device, LENGTH, region_attr, &region));

    SIZED(mlc_route_t, route);
    mlc_peer_t* peer = padded(&buffer, SIZE_BEFORE(mlc_peer_t, flags));
    peer->locality = MLC_PEER_THIS_NODE;
    EXPECT_OK(mlc_route_get(device, LENGTH, peer, &route));
    EXPECT(route.paths[0] == MLC_PATH_LEGACY_IPC);

    mlc_pool_t pool;
    mlc_pool_attr_t* pool_attr = padded(&buffer, SIZE_BEFORE(mlc_pool_attr_t, backing));
    pool_attr->kind = MLC_KIND_MANAGED;
    EXPECT_OK(mlc_pool_create(pool_attr, &pool));
    EXPECT(about_pool(pool).kind == MLC_KIND_MANAGED && about_pool(pool).limit == 0);

    heard_t heard = {0};
    mlc_subscription_t subscription;
    mlc_subscription_attr_t* attr = padded(&buffer, SIZE_BEFORE(mlc_subscription_attr_t, flags));
    attr->handler = hear;
    attr->arg = &heard;
    attr->events = MLC_EVENT_FREE;
    EXPECT_OK(mlc_subscribe(attr, &subscription));
    release(device);
    EXPECT(heard.count == 1);
    EXPECT_OK(mlc_unsubscribe(subscription));
}

static void short_inputs(void) {
    inputs_of_size(0);
    inputs_of_size(1);
}

int main(int argc, char** argv) {
    static const struct {
        const char* name;
        void (*run)(void);
    } parts[] = {
        {"names", names},
        {"lookups", lookups},
        {"events", events},
        {"regions", regions},
        {"routes", routes},
        {"pools", pools},
        {"markers", markers},
        {"introspection", introspection},
        {"reports", reports},
        {"short-outputs", short_outputs},
        {"short-inputs", short_inputs},
    };
    for (size_t index = 0; argc == 2 && index < sizeof parts / sizeof *parts; ++index) {
        if (strcmp(argv[1], parts[index].name) != 0) continue;
        EXPECT_OK(mlc_init());
        enter_context();
        parts[index].run();
        return 0;
    }
    fprintf(stderr, "usage: client PART\n");
    return 2;
}
