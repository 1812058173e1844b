/* Frees one buffer while it listens for frees. What the log says of that lies between two marks. */
#include <dlfcn.h>
#include <memlocus.h>
#include <stdio.h>
#include <stdlib.h>

static void hear(const mlc_event_t* event, void* heard) { *(void**)heard = event->base; }

static void require(int result) {
    if (result != 0) exit(1);
}

int main(void) {
    void* driver = dlopen("libcuda.so.1", RTLD_NOW);
    require(driver == NULL);
    int (*init)(unsigned), (*retain)(void**, int), (*enter)(void*);
    int (*allocate)(void**, size_t), (*release)(void*);
    *(void**)&init = dlsym(driver, "cuInit");
    *(void**)&retain = dlsym(driver, "cuDevicePrimaryCtxRetain");
    *(void**)&enter = dlsym(driver, "cuCtxSetCurrent");
    *(void**)&allocate = dlsym(driver, "cuMemAlloc_v2");
    *(void**)&release = dlsym(driver, "cuMemFree_v2");

    void *context, *neighbour, *buffer, *heard = NULL;
    require(mlc_init());
    require(init(0));
    require(retain(&context, 0));
    require(enter(context));
    require(allocate(&neighbour, 512)); /* so that the free unmaps nothing */
    require(allocate(&buffer, 512));
    const mlc_subscription_attr_t attr = {sizeof attr, hear, &heard, MLC_EVENT_FREE, 0, 0};
    mlc_subscription_t subscription;
    require(mlc_subscribe(&attr, &subscription));

    fprintf(stderr, "before %p\n", buffer);
    require(release(buffer));
    fputs("after\n", stderr);
    require(mlc_unsubscribe(subscription));
    return heard != buffer;
}
