/* Buffers of each kind that programs hand to MPI, and contents that show a misplaced byte. */
#ifndef MLC_TEST_MEMORY_H
#define MLC_TEST_MEMORY_H

#include <stddef.h>
#include <stdint.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

/* A short message goes inline on every stack, and a long one by IPC where it can. */
#define SHORT ((size_t)8)
#define LONG (4 * MIB)

/* Those from DEVICE on are GPU memory. Legacy IPC refuses those from ASYNC on. */
typedef enum {
    HOST,
    PINNED,
    DEVICE,
    PITCHED,
    MANAGED,
    ASYNC,
    PER_THREAD,
    OWN_POOL,
    VMM,
    KINDS
} kind_t;

const char* name_of(kind_t kind);

/* Reads a kind's name, and the comma after it, from the start of a list. */
kind_t take_kind(const char** list);

typedef struct {
    kind_t kind;
    char* data;
    size_t size;
} buffer_t;

/* The buffer is ready for any stream. Only HOST leaves CUDA unstarted. */
buffer_t allocate(kind_t kind, size_t size);
void release(buffer_t buffer);
buffer_t part_of(buffer_t buffer, size_t offset, size_t size);

/* One chunk of VMM memory that this rank's GPU may use. It is never freed. */
enum { ON_THE_DEVICE = 1, ON_THE_HOST = 3 };
buffer_t map_chunk(size_t size, int location, int handle_types);

/* These take the whole buffer, and use the current context. */
void store(buffer_t buffer, const void* bytes);
void load(buffer_t buffer, void* bytes);
void expect_bytes(buffer_t buffer, const void* expected);

/* The ranks draw the same seeds, as long as each draws as many. Their patterns differ everywhere.
 */
uint32_t new_seed(void);
void* make_pattern(size_t size, uint32_t seed); /* the caller frees it */
void fill(buffer_t buffer, uint32_t seed);
void expect_pattern(buffer_t buffer, uint32_t seed);

/* Of the GPU. All ranks' memory counts, so they measure together. */
long free_mib(void);

#endif
