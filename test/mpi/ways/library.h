/* The ways of test/cuda/ways, for C. make builds this library with each kind of runtime, and the
 * MPI test program opens one when a scenario needs it. An unexpected failure ends the process. */
#ifndef MLC_TEST_WAYS_LIBRARY_H
#define MLC_TEST_WAYS_LIBRARY_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    char* data;
    size_t size;
    bool on_gpu;
} way_buffer_t;

typedef struct {
    /* It forks, so it must come before CUDA starts. */
    void (*open)(void);
    /* The name of a way that ends no context, or NULL past the last. */
    const char* (*lasting)(size_t index);
    /* Gets memory, unless it is still held. Returns NULL, or why this machine lacks the way. */
    const char* (*acquire)(const char* way);
    /* Has no data past the last. */
    way_buffer_t (*buffer)(const char* way, size_t index);
    void (*release)(const char* way);
    /* Maps host memory for good where a buffer was, unless the driver has kept the addresses. */
    bool (*replace)(way_buffer_t former);
} ways_t;

extern const ways_t mlc_test_ways;

#ifdef __cplusplus
}
#endif

#endif
