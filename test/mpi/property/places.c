#include "places.h"

#include <memlocus.h>

#include "case.h"

/* What is long-lived is one allocation of this size for each place, which each run cuts anew. */
#define LASTING_SIZE (2 * MIB)

static const char variables[] =
    ".version 6.3\n.target sm_50\n.address_size 64\n"
    ".visible .global .align 256 .b8 plain[2097152];\n"
    ".visible .global .attribute(.managed) .align 256 .b8 managed[2097152];\n";

static char* variable(const char* name) {
    void* module = NULL;
    char* address = NULL;
    CUDA(ENTRY_TAKING(cuModuleLoadData, void**, const char*)(&module, variables));
    CUDA(ENTRY_TAKING(cuModuleGetGlobal_v2, char**, size_t*, void*, const char*)(&address, NULL,
                                                                                 module, name));
    return address;
}

static char* device_variable(void) { return variable("plain"); }

static char* managed_variable(void) { return variable("managed"); }

static char* device_memory(void) { return allocate(DEVICE, LASTING_SIZE).data; }

static char* registered_host_memory(void) {
    char* memory = allocate(HOST, LASTING_SIZE).data;
    CUDA(cudaHostRegister(memory, LASTING_SIZE, cudaHostRegisterPortable));
    return memory;
}

static char* graph_memory(void) {
    struct cudaMemAllocNodeParams parameters = {.bytesize = LASTING_SIZE};
    parameters.poolProps.allocType = cudaMemAllocationTypePinned;
    parameters.poolProps.location.type = cudaMemLocationTypeDevice;
    parameters.poolProps.location.id = own_device();
    cudaGraph_t graph;
    cudaGraphNode_t node;
    cudaGraphExec_t executable;
    CUDA(cudaGraphCreate(&graph, 0));
    CUDA(cudaGraphAddMemAllocNode(&node, graph, NULL, 0, &parameters));
    CUDA(cudaGraphInstantiate(&executable, graph, 0));
    CUDA(cudaGraphLaunch(executable, NULL));
    CUDA(cudaStreamSynchronize(NULL));
    return parameters.dptr;
}

#define MEMLOCUS(name) ((__typeof__(&(name)))dlsym(RTLD_DEFAULT, #name))

static char* region(void) {
    char* memory = allocate(DEVICE, 2 * LASTING_SIZE).data + LASTING_SIZE / 2;
    mlc_region_t registered;
    REQUIRE(MEMLOCUS(mlc_init)() == MLC_OK &&
                MEMLOCUS(mlc_register)(memory, LASTING_SIZE, NULL, &registered) == MLC_OK,
            "the region was refused");
    return memory;
}

struct place {
    const char* name;
    kind_t kind;
    char* (*make_lasting)(void);
    bool cpu_writes;
};

static const place_t places[] = {
    {.name = "host", HOST},
    {.name = "pinned", PINNED},
    {.name = "registered", PINNED, registered_host_memory},
    {.name = "device", DEVICE},
    {.name = "old-device", DEVICE, device_memory},
    {.name = "pitched", PITCHED},
    {.name = "async", ASYNC},
    {.name = "per-thread", PER_THREAD},
    {.name = "own-pool", OWN_POOL},
    {.name = "vmm", VMM},
    {.name = "graph", DEVICE, graph_memory},
    {.name = "managed-on-gpu", MANAGED},
    {.name = "managed-on-cpu", MANAGED, .cpu_writes = true},
    {.name = "variable", DEVICE, device_variable},
    {.name = "managed-variable", MANAGED, managed_variable},
    {.name = "region", DEVICE, region},
};

static bool is_left_out[COUNT_OF(places)];
static int devices = 1;

/* only:PLACE,PLACE... for the properties that follow. The list has "host" anyway. */
SCENARIO(only) {
    for (size_t at = 1; at < COUNT_OF(places); ++at) {
        is_left_out[at] = !is_listed(places[at].name, argument);
    }
}

/* The same, on the ranks that run without memlocus. */
SCENARIO(stock_only) {
    if (!has_memlocus()) only(argument);
}

/* New buffers then lie on either of two GPUs, whichever is current in the calls. */
SCENARIO(two_gpus) { devices = 2; }

static void empty(void* used) { *(size_t*)used = 0; }

/* Has no data if there is no room. */
static buffer_t cut_lasting(const place_t* where, size_t size) {
    static _Thread_local struct {
        char* memory;
        size_t used;
    } lasting[COUNT_OF(places)];
    __typeof__(*lasting)* one = &lasting[where - places];
    if (one->used + size > LASTING_SIZE) return (buffer_t){where->kind, NULL, 0};
    start_cuda();
    if (!one->memory) one->memory = where->make_lasting();
    const buffer_t part = {where->kind, one->memory + one->used, size};
    one->used += (size + 15) / 16 * 16;
    at_end(empty, &one->used);
    return part;
}

static void use_device(int device) {
    choose_device(device);
    start_cuda();
}

typedef struct {
    buffer_t buffer;
    int device;
} allocation_t;

static void release_allocation(void* argument) {
    const allocation_t* allocation = argument;
    const int usual = own_device();
    if (allocation->device != usual) use_device(allocation->device);
    release(allocation->buffer);
    if (allocation->device != usual) use_device(usual);
}

static buffer_t allocate_new(kind_t kind, size_t size, int device) {
    /* The first chunk of VMM memory ends after 1 MiB: make that the middle. */
    const size_t skipped = kind == VMM && size < 2 * MIB ? MIB - size / 32 * 16 : 0;
    const int usual = own_device();
    allocation_t* allocation = scratch(sizeof *allocation);
    if (device != usual) use_device(device);
    *allocation = (allocation_t){allocate(kind, skipped + size), device};
    if (device != usual) use_device(usual);
    at_end(release_allocation, allocation);
    return part_of(allocation->buffer, skipped, size);
}

placed_t place(random_t* random, size_t size, size_t reach) {
    for (;;) {
        const place_t* where = random ? &ONE_OF(random, places) : places;
        if (is_left_out[where - places]) continue;
        const size_t margin = where->kind < DEVICE ? (reach + 255) / 256 * 256 : 0;
        const bool elsewhere =
            where->kind != HOST && !where->make_lasting && below(random, devices) > 0;
        const buffer_t bytes = where->make_lasting ? cut_lasting(where, size + 2 * margin)
                                                   : allocate_new(where->kind, size + 2 * margin,
                                                                  own_device() ^ elsewhere);
        if (!bytes.data) continue;
        if (random) describe(" in %s%s", where->name, elsewhere ? " of the other GPU" : "");
        return (placed_t){where, part_of(bytes, margin, size)};
    }
}

void store_placed(placed_t placed, const void* bytes) {
    const buffer_t buffer = placed.bytes;
    if (placed.place->cpu_writes) {
        memcpy(buffer.data, bytes, buffer.size);
        return;
    }
    store(buffer, bytes);
    if (buffer.kind != MANAGED) return;
    CUDA(ENTRY_TAKING(cuMemPrefetchAsync, void*, size_t, int, void*)(buffer.data, buffer.size,
                                                                     own_device(), NULL));
    CUDA(cudaStreamSynchronize(NULL));
}
