/* Where a case's bytes lie, and the kernels that pack, write and check them. All but the long
 * kernel run on the default stream. */
#ifndef MLC_BENCH_CALLS_KERNELS_H
#define MLC_BENCH_CALLS_KERNELS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum { OUT, IN, PACKED, SIDES } side_t;

/* One message, or one peer's part of a collective: blocks in rows, and rows in planes. */
typedef struct {
    uint32_t block, blocks, rows;
    uint32_t senders; /* a bit for each rank whose data is to arrive here; floats are added up */
    size_t row_stride, plane_stride;
    size_t start[SIDES];
    size_t origin; /* the start of that data in the sender's buffer */
} piece_t;

typedef struct {
    const piece_t* pieces;
    const uint32_t* index; /* if set, the offset of each block, in place of the strides */
    int count;
    uint32_t width;   /* a power of two that divides every offset and size */
    uint32_t largest; /* the bytes of the largest piece */
    size_t span[SIDES];
    bool floats; /* the pattern is of small whole numbers, whose sums are exact */
    bool on_cpu; /* the GPU is not to touch the buffers */
} layout_t;

/* A copy that kernels can read, and its end. */
void* upload(const void* data, size_t size);
void discard(const void* uploaded);

/* Copies the first `pieces` pieces in one launch. */
void move_pieces(const layout_t* layout, int pieces, char* to, side_t to_side, const char* from,
                 side_t from_side);
void copy_from_pinned(char* to, const char* from, size_t size);

/* Reads and writes every page, as a program's own work would. */
void touch(const layout_t* layout, char* data);

/* About 2 ms of work in many waves that fill the GPU, on a non-blocking stream. */
void start_long_kernel(void);
void wait_for_long_kernel(void);

void write_pattern(const layout_t* layout, char* out, uint32_t seed, int sender);
void write_blanks(const layout_t* layout, char* in);

/* Whether each piece has its senders' pattern, and all else is blank. It spoils the buffer. */
bool arrived_whole(const layout_t* layout, char* in, uint32_t seed);

#ifdef __cplusplus
}
#endif

#endif
