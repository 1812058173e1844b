/* The life of a record, in mode bistro. Each scenario gives up to three threads a plan, and spin
 * tries every interleaving. The environment names the SCENARIO and the FLAW, if any; flaws.pml
 * says where each flaw shows. */
#define NAMED(variable, name) c_expr { !(strcmp)((getenv)(variable), #name) }
#define SCENARIO(name) NAMED("SCENARIO", name)
#define FLAW(name) (flaw == name)
#define PLANTED(name, scenario, property) mtype = { name };
#include "flaws.pml"
mtype flaw;

#include "properties.pml"
#include "locked.pml"
#include "driver.pml"
#include "unlocked.pml"
#include "threads.pml"

/* Memory that is there at the start. The first has id 1 and address 0, and so on. */
inline older_than_hooks(its_sort) { driver_allocates(r, its_sort) }
inline given(its_sort) {
    driver_allocates(r, its_sort);
    map[a] = r; state[r] = kLive; live[its_sort] ! r;
    memory[r].promised = true; memory[r].heard = ALLOC_EVENT
}

#define T1 plan[1] !
#define T2 plan[2] !
#define T3 plan[3] !

#define IS_WRONG(address) (IS_BELIEVED(state[map[address]]) && map[address] != driver[address] && \
                           memory[map[address]].window_of == 0)

/* It may look at any moment. */
active proctype reader() {
end:
    d_step {
        !bypassed && (IS_WRONG(0) || IS_WRONG(1) || IS_WRONG(2));
        REQUIRE(believed_is_true, false)
    }
}

init {
    if
#undef PLANTED
#define PLANTED(name, scenario, property) :: NAMED("FLAW", name) -> flaw = name
#include "flaws.pml"
    :: NAMED("FLAW", none)
    fi;
    d_step { if
    :: SCENARIO(address_reuse) ->
        T1 ALLOCATE, PLAIN; T1 FAIL_TO_FREE, MINE; T1 FREE, MINE;
        T2 ALLOCATE, PLAIN; T2 FREE, MINE;
        T3 LOOK_UP, 0
    :: SCENARIO(lazy_records) ->
        alloc_audience = false;
        T1 ALLOCATE, POOL; T1 FAIL_TO_FREE, MINE; T1 FREE_ASYNC, MINE;
        T2 ALLOCATE, POOL; T2 FREE_ASYNC, MINE;
        T3 LOOK_UP, 0
    :: SCENARIO(queued_free) ->
        T1 ALLOCATE, PLAIN; T1 FREE_ASYNC, MINE; T1 LET_GO, 1; T1 ALLOCATE, PLAIN;
        T2 LOOK_UP, 0;
        T3 LOOK_UP, 0
    :: SCENARIO(memory_older_than_hooks) ->
        older_than_hooks(PLAIN); older_than_hooks(PLAIN);
        T1 FREE, 1; T1 FREE_UNHOOKED, 2;
        T2 LOOK_UP, 0; T2 LOOK_UP, 1
    :: SCENARIO(unhooked_free) ->
        given(PLAIN); given(PLAIN);
        T1 REMAP, 1; T1 FREE_UNHOOKED, 1; T1 LOOK_UP, 0;
        T2 FREE, 2;
        T3 ALLOCATE, PLAIN
    :: SCENARIO(remapped_then_freed) ->
        given(PLAIN); given(PLAIN);
        T1 REMAP, 1; T1 FREE, 1;
        T2 FREE, 2
    :: SCENARIO(module_unload) ->
        given(UNOWNED); given(VARIABLE);
        T1 UNLOAD_MODULE, 0;
        T2 ALLOCATE, PLAIN;
        T3 LOOK_UP, 0
    :: SCENARIO(pool_destruction) ->
        given(IMPORT); given(OLD_IMPORT); given(OLD_IMPORT);
        T1 DESTROY_POOL, 0;
        T2 LOOK_UP, 1
    :: SCENARIO(samples_are_freed_or_remapped) ->
        given(PLAIN); given(PLAIN); given(FOREIGN);
        T1 DESTROY_CONTEXT, BIT(FOREIGN);
        T2 FREE, 1; T2 REMAP, 2
    :: SCENARIO(last_release_and_new_context) ->
        given(PLAIN); given(PLAIN);
        T1 RELEASE, 0;
        T2 RETAIN, 0; T2 ALLOCATE, PLAIN
    :: SCENARIO(two_last_releases) ->
        given(PLAIN);
        T1 RELEASE, 0;
        T2 RETAIN, 0; T2 ALLOCATE, PLAIN; T2 RELEASE, 0
    :: SCENARIO(release_beside_context_end) ->
        given(PLAIN); given(PLAIN);
        T1 RELEASE, 0;
        T2 DESTROY_CONTEXT, BIT(FOREIGN)
    :: SCENARIO(unload_beside_context_end) ->
        given(VARIABLE); given(UNOWNED);
        T1 UNLOAD_MODULE, 0;
        T2 DESTROY_CONTEXT, BIT(FOREIGN)
    :: SCENARIO(free_fails_as_context_ends) ->
        given(PLAIN);
        T1 FAIL_TO_FREE, 1;
        T2 AWAIT_FREE_EVENT, 1; T2 DESTROY_CONTEXT, IN_PRIMARY
    :: SCENARIO(free_fails_with_no_alloc_audience) ->
        alloc_audience = false;
        given(PLAIN);
        T1 FAIL_TO_FREE, 1;
        T2 AWAIT_FREE_EVENT, 1; T2 DESTROY_CONTEXT, IN_PRIMARY
    :: SCENARIO(graph_memory_in_a_region) ->
        T1 REGISTER_GRAPH_MEMORY, 0;
        T2 LOOK_UP, 0
    :: SCENARIO(region_ends_while_its_record_is_checked) ->
        T1 REGISTER_GRAPH_MEMORY, 0;
        T2 DESTROY_CONTEXT, BIT(FOREIGN);
        T3 REMAP, 1
    fi }
    atomic { run thread(1); run thread(2); run thread(3) }

    /* One more free claims what is still unclaimed. */
    atomic { _nr_pr == 2 -> T1 FREE_ELSEWHERE, 0; run thread(1) }
    d_step {
        _nr_pr == 2;
        REQUIRE(nothing_left_held, newest_call == 0 && len(held[UNCLAIMED]) == 0 && !bypassed);
        check_events()
    }
}
