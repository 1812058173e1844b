/* Another thread captures a graph for as long as a call lasts, and gets its graph. */
#include <pthread.h>

#include "../harness/actions.h"

static enum cudaStreamCaptureMode mode;
static unsigned stream_flags;
static pthread_t thread;
static pthread_barrier_t meeting;

static void* capture(void* unused) {
    cudaStream_t stream;
    cudaGraph_t graph = NULL;
    const buffer_t buffer = allocate(DEVICE, KIB);
    CUDA(cudaStreamCreateWithFlags(&stream, stream_flags));
    CUDA(cudaStreamBeginCapture(stream, mode));
    pthread_barrier_wait(&meeting);
    pthread_barrier_wait(&meeting);
    CUDA(cudaMemsetAsync(buffer.data, 1, buffer.size, stream));
    CUDA(cudaStreamEndCapture(stream, &graph));
    CUDA(cudaGraphDestroy(graph));
    CUDA(cudaStreamDestroy(stream));
    release(buffer);
    return unused;
}

static void begin_capture(void) {
    pthread_barrier_init(&meeting, NULL, 2);
    REQUIRE(pthread_create(&thread, NULL, capture, NULL) == 0, "no thread");
    pthread_barrier_wait(&meeting);
}

static void end_capture(void) {
    pthread_barrier_wait(&meeting);
    pthread_join(thread, NULL);
    pthread_barrier_destroy(&meeting);
}

SCENARIO(beside_capture) {
    mode = cudaStreamCaptureModeThreadLocal;
    stream_flags = cudaStreamNonBlocking;
    run_actions(argument, (circumstance_t){.begin = begin_capture, .end = end_capture});
}

/* Any use of the default stream would spoil this one, as would an allocation. */
SCENARIO(beside_global_capture) {
    mode = cudaStreamCaptureModeGlobal;
    stream_flags = cudaStreamDefault;
    run_actions(argument, (circumstance_t){.begin = begin_capture, .end = end_capture});
}
