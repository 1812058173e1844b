/* Every way of getting memory delivers. Rank 0 prints "trying WAY", and then "delivered WAY" or
 * "unsupported WAY: WHY". */
#include "../harness/ways.h"

#include "../harness/transfer.h"

enum { MOST_BUFFERS = 8 };

static bool buffers_are_older;

/* UCX and Open MPI keep handles in the contexts that they have sent from, so a job can end only one
 * context, at its end. "lasting" is the ways that end none; "all" adds the runtime's reset. */
static void for_each_way(const char* choice, void (*run)(const char* way)) {
    const bool all = strcmp(choice, "all") == 0;
    if (!all && strcmp(choice, "lasting") != 0) {
        run(choice);
        return;
    }
    for (size_t at = 0; the_ways()->lasting(at); ++at) run(the_ways()->lasting(at));
    if (all) run("runtime-device-reset");
}

static void exchange_the_end(way_buffer_t held) {
    const buffer_t whole = {held.on_gpu ? DEVICE : HOST, held.data, held.size};
    const size_t size = held.size < MIB ? held.size : MIB;
    exchange(part_of(whole, held.size - size, size));
}

/* Returns whether host memory could be sent from where a buffer was. */
static bool exchange_and_release(const char* way) {
    way_buffer_t held[MOST_BUFFERS];
    size_t count = 0;
    for (; the_ways()->buffer(way, count).data; ++count) {
        REQUIRE(count < MOST_BUFFERS, "%s has too many buffers", way);
        held[count] = the_ways()->buffer(way, count);
        exchange_the_end(held[count]);
    }
    REQUIRE(count > 0, "%s has no buffer", way);
    MPI_Barrier(world); /* the peer may still be reading */
    the_ways()->release(way);

    bool replaced = false;
    for (size_t at = 0; at < count; ++at) {
        if (!on_all_ranks(the_ways()->replace(held[at]))) continue;
        held[at].on_gpu = false;
        exchange_the_end(held[at]);
        replaced = true;
    }
    return replaced;
}

static void try_way(const char* way) {
    say("trying %s", way);
    const char* refusal = the_ways()->acquire(way);
    if (!on_all_ranks(refusal == NULL)) {
        say("unsupported %s: %s", way, refusal ? refusal : "on another rank");
        the_ways()->release(way);
        return;
    }
    const bool replaced = exchange_and_release(way);
    MPI_Barrier(world);
    say("delivered %s%s", way, replaced ? ", and host memory in its place" : "");
}

static void acquire(const char* way) { the_ways()->acquire(way); }

/* The ways that follow get their memory before MPI starts. */
BEFORE_MPI(older_buffers) { buffers_are_older = true; }

BEFORE_MPI(ways) {
    the_ways();
    if (buffers_are_older) for_each_way(argument, acquire);
}

/* ways:WAY, ways:lasting or ways:all */
SCENARIO(ways) {
    /* UCX builds its cache at the first message, from whatever is mapped by then. That would hide
     * what it misses afterwards. */
    on_all_ranks(true);
    /* UCX skips in silence a module that cannot load, and every buffer would be host memory. */
    say("UCX %s its CUDA module",
        dlopen("libuct_cuda.so.0", RTLD_LAZY | RTLD_NOLOAD) ? "has" : "lacks");
    for_each_way(argument, try_way);
}
