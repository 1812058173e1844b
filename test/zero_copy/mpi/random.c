/* Random allocation, remapping, sends and frees. Every rank draws the same numbers from the seed in
 * MLC_TEST_SEED, so each knows what the others hold. */
#include <cuda_runtime.h>

#include "job.h"

enum { MOST_RANKS = 4, SLOTS = 4, STEPS = 400 };

static buffer_t slots[MOST_RANKS][SLOTS]; /* `data` is set only in the owner */
static uint64_t state;

static size_t below(size_t limit) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(state >> 33) % limit;
}

static size_t smaller(size_t one, size_t other) { return one < other ? one : other; }

static void renew(buffer_t* slot, int mine) {
    if (mine && slot->data) free_buffer(*slot);
    kind_t kind = below(3) == 0 ? VMM : (kind_t)below(KINDS);
    const size_t size = 4096 + below(below(8) == 0 ? 40 * MIB : 6 * MIB);
    /* Stock UCX takes this for host memory. */
    if (kind == PER_THREAD && !dlsym(RTLD_DEFAULT, "mlc_kind")) kind = ASYNC;
    *slot = mine ? allocate_buffer(kind, size) : (buffer_t){kind, NULL, size};
    if (mine) CUDA(cudaStreamSynchronize(stream_of(kind)));
}

static void remap(const buffer_t* slot, int mine) {
    const size_t chunks = reservation_for(slot->size) / CHUNK;
    const size_t first = below(chunks), size = (1 + below(chunks - first)) * CHUNK;
    if (!mine || slot->kind != VMM) return;
    const char* start = slot->data - CHUNK / 2 + first * CHUNK;
    CUDA(cuMemUnmap((CUdeviceptr)start, size));
    map_chunks(start, size, CHUNK);
}

static void send_from(const buffer_t* source, int sender) {
    const int receiver = (sender + 1 + (int)below((size_t)ranks - 1)) % ranks;
    const buffer_t* destination = &slots[receiver][below(SLOTS)];
    const size_t most = smaller(smaller(source->size, destination->size), MESSAGE);
    const size_t size = 1 + below(below(4) == 0 ? 4096 : most);
    const size_t from = below(source->size - size + 1), to = below(destination->size - size + 1);
    char* data = rank == sender ? source->data + from : NULL;
    transfer(rank == receiver ? destination->data + to : data, size, sender, receiver);
}

static void step(void) {
    const int actor = (int)below((size_t)ranks);
    buffer_t* slot = &slots[actor][below(SLOTS)];
    const size_t choice = below(20);
    if (choice < 10) {
        send_from(slot, actor);
    } else if (choice < 14) {
        renew(slot, rank == actor);
    } else if (choice < 18) {
        remap(slot, rank == actor);
    } else if (rank == actor) {
        CUDA(choice == 18 ? cudaDeviceSynchronize() : cudaMemPoolTrimTo(own_pool(), 0));
    }
}

void act_at_random(kind_t kind) {
    (void)kind;
    const char* seed = getenv("MLC_TEST_SEED");
    require(seed && ranks <= MOST_RANKS, "set MLC_TEST_SEED, and start at most four ranks");
    state = strtoull(seed, NULL, 10);
    for (int at = 0; at < ranks * SLOTS; ++at) {
        renew(&slots[at / SLOTS][at % SLOTS], at / SLOTS == rank);
    }
    for (int count = 0; count < STEPS; ++count) step();
    for (int at = 0; at < SLOTS; ++at) free_buffer(slots[rank][at]);
}
