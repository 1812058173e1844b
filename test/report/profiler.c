/* Stands in for a profiler's NVTX library. It prints each outermost range as it ends, with those
 * that were within it. */
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { CALLBACKS = 1, DOMAIN_MODULE = 5, PUSH = 4, POP = 5, CREATE = 12, ASCII = 1 };

typedef struct {
    uint16_t version, size;
    uint32_t category, colour_type, colour, payload_type, reserved;
    uint64_t payload;
    int32_t message_type;
    const char* message;
} attributes_t;

typedef struct {
    size_t size;
    int (*get_table)(int module, void**** table, unsigned* size);
} callbacks_t;

static char names[1000];
static int depth;

static const char* create(const char* name) { return strdup(name); }

static int push(const char* domain, const attributes_t* range) {
    const size_t used = depth == 0 ? 0 : strlen(names);
    const int is_sound = range->size == sizeof *range && range->message_type == ASCII;
    snprintf(names + used, sizeof names - used, "%s%s %s", used ? "" : domain, used ? "," : ":",
             is_sound ? range->message : "?");
    return depth++;
}

static int pop(const char* domain) {
    (void)domain;
    if (depth == 1) fprintf(stderr, "%s\n", names);
    return --depth;
}

/* NOLINTNEXTLINE(readability-identifier-naming) */
int InitializeInjectionNvtx2(const void* (*get_interface)(uint32_t id)) {
    const callbacks_t* callbacks = get_interface(CALLBACKS);
    void*** table = NULL;
    unsigned size = 0;
    if (!callbacks->get_table(DOMAIN_MODULE, &table, &size) || size <= CREATE) return 0;
    *table[CREATE] = (void*)create;
    *table[PUSH] = (void*)push;
    *table[POP] = (void*)pop;
    return 1;
}
