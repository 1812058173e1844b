#include "areas.h"

#include "case.h"
#include "places.h"

enum { MOST_AREAS = 64, MOST_CHECKS = 16 };

typedef struct {
    placed_t placed;
    size_t guard;
    contents_t contents;
    int checks;
    char* on_host[MOST_CHECKS];
} area_t;

static _Thread_local struct {
    area_t areas[MOST_AREAS];
    int count;
    uint64_t seed;
    random_t placing;
    bool on_host;
} run;

static uint64_t next_word(random_t* random, contents_t contents) {
    uint64_t word = next_bits(random);
    const float floats[] = {(float)(word & 15), (float)(word >> 60)};
    const double number = (double)(word & 15);
    if (contents == FINITE_NUMBERS) word &= 0x3f3f3f3f3f3f3f3f;
    if (contents == WHOLE_FLOATS) memcpy(&word, floats, sizeof word);
    if (contents == WHOLE_DOUBLES) memcpy(&word, &number, sizeof word);
    return word;
}

void draw_contents(char* bytes, size_t size, random_t* random, contents_t contents) {
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        const uint64_t word = next_word(random, contents);
        if (size - at >= sizeof word) memcpy(bytes + at, &word, sizeof word);
        if (size - at < sizeof word) memcpy(bytes + at, &word, size - at);
    }
}

/* The caller frees them. */
static char* bytes_before_check(const area_t* area) {
    random_t random = seeded(run.seed, (uint64_t)((area - run.areas) * MOST_CHECKS + area->checks));
    const buffer_t bytes = allocate(HOST, area->placed.bytes.size);
    draw_contents(bytes.data, bytes.size, &random, area->contents);
    return bytes.data;
}

static void write_new_bytes(const area_t* area) {
    char* bytes = bytes_before_check(area);
    store_placed(area->placed, bytes);
    free(bytes);
}

char* new_area(size_t size, size_t reach, int alignment, contents_t contents) {
    REQUIRE(run.count < MOST_AREAS, "the case has too many areas");
    /* Without guards, the data begins and ends with its allocation. */
    const int guards[] = {size > 0 ? 0 : 16, 256, 256, alignment * between(own, 1, 40)};
    area_t* area = &run.areas[run.count];
    area->guard = (size_t)ONE_OF(own, guards);
    area->contents = contents;
    area->checks = 0;
    describe(" [area %d of %zu bytes", run.count++, size);
    area->placed = place(run.on_host ? NULL : &run.placing, size + 2 * area->guard, reach);
    describe("]");
    write_new_bytes(area);
    return area->placed.bytes.data + area->guard;
}

int area_count(void) { return run.count; }

static void compare(const area_t* area, const char* found, const char* on_host) {
    const size_t size = area->placed.bytes.size;
    if (memcmp(found, on_host, size) == 0) return;
    size_t first = 0, last = size - 1;
    while (found[first] == on_host[first]) ++first;
    while (found[last] == on_host[last]) --last;
    const char before = bytes_before_check(area)[first];
    fail(
        "at its check %d, area %td differs from host memory in bytes %td to %td; the first was "
        "%02hhx, and is %02hhx here and %02hhx there",
        area->checks, area - run.areas, (ptrdiff_t)(first - area->guard),
        (ptrdiff_t)(last - area->guard), before, found[first], on_host[first]);
}

static void check(area_t* area) {
    REQUIRE(area->checks < MOST_CHECKS, "an area is checked too often");
    char* found = allocate(HOST, area->placed.bytes.size).data;
    char** on_host = &area->on_host[area->checks];
    load(area->placed.bytes, found);
    if (run.on_host) {
        *on_host = found;
    } else {
        compare(area, found, *on_host);
        free(found);
        free(*on_host);
        *on_host = NULL;
    }
    ++area->checks;
}

void check_areas(areas_t areas) {
    for (int at = areas.first; at < areas.end; ++at) {
        check(&run.areas[at]);
        write_new_bytes(&run.areas[at]);
    }
}

void check_all_areas(void) { check_areas((areas_t){0, run.count}); }

snapshot_t snapshot_of(areas_t areas) {
    snapshot_t snapshot = {NULL, 0};
    for (int at = areas.first; at < areas.end; ++at) {
        snapshot.size += run.areas[at].placed.bytes.size;
    }
    char* next = snapshot.bytes = scratch(snapshot.size);
    for (int at = areas.first; at < areas.end; ++at) {
        load(run.areas[at].placed.bytes, next);
        next += run.areas[at].placed.bytes.size;
    }
    return snapshot;
}

void edit_area(int area, char* address, void (*change)(char*, void*), void* argument) {
    const placed_t placed = run.areas[area].placed;
    const snapshot_t copy = snapshot_of((areas_t){area, area + 1});
    change(copy.bytes + (address - placed.bytes.data), argument);
    store_placed(placed, copy.bytes);
}

void begin_areas(uint64_t seed, bool on_host) {
    run.count = 0;
    run.seed = seed;
    run.placing = seeded(seed, UINT64_MAX);
    run.on_host = on_host;
}

void end_areas(void) {
    for (int at = 0; at < run.count; ++at) check(&run.areas[at]);
}
