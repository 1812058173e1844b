/* What is true of the memory, what a subscriber has heard, and what must hold of both. Nothing in
 * this file stands for code of the library. */

#define ADDRESSES 3
#define IDS 5 /* allocations count from 1, and 0 is none */
#define THREADS 3 /* they count from 1 */
#define DRIVER_THREAD 4

/* Sorts of memory. Each is one group of records. */
#define PLAIN 0      /* in the primary context */
#define VARIABLE 1   /* in a module of that context */
#define UNOWNED 2    /* the same, but no hook saw which module */
#define FOREIGN 3    /* in another context */
#define POOL 4
#define IMPORT 5     /* from an imported pool, with which it ends */
#define OLD_IMPORT 6 /* the same, but older than the hooks, so it looks like POOL */
#define GRAPH 7      /* no hook sees it end */
#define SORTS 8

#define BIT(n) (1 << (n))
#define EVERYTHING 255
#define IN_MODULE (BIT(VARIABLE) | BIT(UNOWNED))
#define IN_PRIMARY (BIT(PLAIN) | IN_MODULE)
#define IN_IMPORTED_POOL (BIT(IMPORT) | BIT(OLD_IMPORT))

/* What a thread can do, each with its argument. */
mtype = {
    ALLOCATE,        /* a sort */
    FREE, FREE_ASYNC, FAIL_TO_FREE, FREE_UNHOOKED, REMAP, /* an id, or MINE */
    FREE_ELSEWHERE,  /* at an address that is not modelled */
    LET_GO,          /* an id: the driver reaches its queued free */
    LOOK_UP,         /* an address */
    REGISTER_GRAPH_MEMORY,
    RETAIN, RELEASE, /* the primary context */
    DESTROY_CONTEXT, /* its sorts */
    UNLOAD_MODULE, DESTROY_POOL,
    AWAIT_FREE_EVENT /* an id */
};
#define MINE 0 /* the thread's last allocation */
#define IS_FREE(o) (o == FREE || o == FREE_ASYNC || o == FAIL_TO_FREE || o == FREE_ELSEWHERE)
#define IS_TEARDOWN(o) \
    (o == RELEASE || o == DESTROY_CONTEXT || o == UNLOAD_MODULE || o == DESTROY_POOL)

mtype = { ALLOC_EVENT, FREE_EVENT, LATE_FREE_EVENT };

byte driver[ADDRESSES]; /* the id of the allocation at each address */
byte last_id;

typedef Memory {
    byte address;
    byte sort;
    byte freed_by;      /* a thread */
    byte announced_by;  /* the thread that last raised its free event */
    byte window_of;     /* the thread in whose teardown it may be believed, though it has gone */
    mtype heard;        /* the last event: ALLOC_EVENT, FREE_EVENT or none */
    bit promised;       /* a hook saw it begin or end, or it has had a record */
    bit queued;         /* freed in stream order */
    bit unhooked;       /* freed by a call that has no hook */
    bit unmapped;       /* its end unmapped its address */
    bit overtaken       /* a successor gave up waiting for its late free */
};
Memory memory[IDS];

#define EXISTS(id) (driver[memory[id].address] == id)

/* The verifier names the property that is violated. */
#define REQUIRE(property, condition) property = (condition); assert(property)
hidden byte believed_is_true, own_record_only, events_alternate, free_before_driver,
    right_thread, free_before_reuse, no_free_lost, nothing_left_held, allocation_is_known;

hidden byte each; /* hidden variables have no meaning outside one d_step */

/* The window: a record may be believed although its memory has gone, but only
 *   - in a last release, until the releasing thread first unmaps something;
 *   - for an OLD_IMPORT that was not unmapped, until the destruction of its pool returns. */
inline close_window(thread) {
    for (each : 1 .. IDS - 1) {
        if :: memory[each].window_of == thread -> memory[each].window_of = 0 :: else fi
    }
    skip
}

/* A late free is raised by the thread that freed the memory, or in an overlapping teardown or
 * failed free of it. Any other free, or an allocation at its address, raises it only where nothing
 * told the library whose free it was. */
#define MAY_RAISE_LATE(id) ( \
    memory[id].freed_by == me || IS_TEARDOWN(operation) || \
    (operation == FAIL_TO_FREE && argument == id) || \
    (IS_FREE(operation) && memory[id].unhooked) || \
    (operation == ALLOCATE && memory[id].address == memory[mine].address && \
     (memory[id].unhooked || !memory[id].unmapped)))

inline hear(kind, id) {
    if
    :: kind == ALLOC_EVENT ->
        REQUIRE(events_alternate, memory[id].heard != ALLOC_EVENT);
        memory[id].heard = ALLOC_EVENT
    :: else ->
        REQUIRE(events_alternate, memory[id].heard != FREE_EVENT);
        REQUIRE(right_thread, kind == FREE_EVENT || MAY_RAISE_LATE(id));
        memory[id].heard = FREE_EVENT;
        memory[id].announced_by = me
    fi
}

/* When an allocation returns to the program. */
inline check_predecessors(id) {
    for (each : 1 .. id - 1) {
        REQUIRE(free_before_reuse,
                memory[each].address != memory[id].address || !memory[each].promised ||
                memory[each].heard == FREE_EVENT || memory[each].overtaken)
    }
    skip
}

/* When all is over. */
inline check_events() {
    for (each : 1 .. last_id) {
        REQUIRE(no_free_lost, !memory[each].promised ||
                (memory[each].heard == FREE_EVENT) == (!EXISTS(each) || memory[each].queued))
    }
    skip
}
