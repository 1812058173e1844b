/* The functions of src/track that take the state lock. Each d_step is one section under the lock,
 * one call of the driver's, or one event. */

/* spin cannot break from a loop straight to a d_step, hence the `skip` after each. */

inline raise() {
    if :: event != 0 -> hear(event, event_id); event = 0; event_id = 0 :: else fi
}

/* ---- finish_call.cpp ---- */

inline finish_call(call, outcome) {
    do
    :: d_step {
           calls[call].type != 0 && check == 0 && event == 0;
           leave_driver(call);
           if :: MAY_CLAIM(calls[call].type) && !FLAW(nobody_claims) -> claim_unclaimed(call)
              :: else
           fi;
           if :: len(held[call]) > 0 -> held[call] ? <r>; advance(call, r, outcome) :: else fi;
           if
           :: (len(held[call]) == 0 || FLAW(one_step_is_enough)) && event == 0 -> end_call(call)
           :: else
           fi
       }
    :: d_step { check != 0 -> exists = EXISTS(check) }
       d_step { /* revalidate */
           if
           :: IN_MAP(check) && (holder[check] == call || FLAW(check_ignores_new_holder)) &&
              state[check] != kStale ->
               if
               :: !exists -> mark_gone(check, call)
               :: exists && calls[call].disturbances == check_disturbances -> revive(call, check)
               :: else
               fi
           :: else
           fi;
           check = 0; check_disturbances = 0; exists = false
       }
    :: d_step { event != 0 -> raise() }
    :: calls[call].type == 0 -> break
    od;
    skip
}

/* ---- alloc.cpp ---- */

#define WORTH_WAITING_FOR(id) (AWAITS_LATE_FREE(state[id]) && IS_ELSEWHERE(holder[id]))

/* The wait may run out at any moment. */
inline wait_for_late_frees(at) {
    d_step {
        r = map[at];
        if
        :: WORTH_WAITING_FOR(r) && !FLAW(no_wait_for_late_free) -> memory[r].overtaken = true
        :: else
        fi
    }
    d_step { if :: AWAITS_LATE_FREE(state[map[at]]) -> map[at] = 0 :: else fi }
}

#define IS_GONE(old, id) (old != 0 && (old != id || AWAITS_LATE_FREE(state[old])))

inline insert_or_replace(id) {
    do
    ::  d_step {
            first_in_the_way(id);
            again = IS_GONE(r, id);
            if :: r == 0 -> insert_record(id) :: else fi;
            assert(again || OWES_FREE_EVENT(state[id])); /* note_again has more only for IPC */
            if :: !again && alloc_audience -> prepare(ALLOC_EVENT, id) :: else fi
        }
        if :: !again -> break :: else fi;
        d_step { /* remove_stale */
            again = false;
            begin_call(NESTED, kOther);
            r = map[memory[id].address];
            if :: IS_GONE(r, id) -> mark_gone(r, NESTED) :: else fi
        }
        finish_call(NESTED, kFreed);
        wait_for_late_frees(memory[id].address)
    od;
    skip
}

/* Or else a replay would miss it. */
#define IS_KNOWN(id) (IN_MAP(id) || (lazy_records & RANGE_OF(id)) != 0)

inline note_allocation(id) {
    d_step { if :: MAY_CLAIM(kOther) -> begin_call(NESTED, kOther) :: else fi }
    finish_call(NESTED, kFreed); /* flush_pending_events */
    if
    :: d_step { /* add_lazy_record */
           memory[id].sort == POOL && !alloc_audience &&
           (map[memory[id].address] == 0 || FLAW(lazy_record_beside_a_record));
           lazy_records = lazy_records | RANGE_OF(id)
       }
    :: memory[id].sort != POOL || alloc_audience || map[memory[id].address] != 0 ->
        insert_or_replace(id)
    fi;
    d_step {
        raise();
        memory[id].promised = true;
        REQUIRE(allocation_is_known, IS_KNOWN(id));
        check_predecessors(id)
    }
}

/* ---- free.cpp ---- */

/* Up to the driver's call. */
inline begin_free_allocation(id) {
    d_step {
        REQUIRE(allocation_is_known, IS_KNOWN(id) || !memory[id].promised);
        begin_call(HOOK, kFree);
        r = map[memory[id].address];
        was_lazy = !alloc_audience && (lazy_records & RANGE_OF(id));
        if
        :: was_lazy ->
            lazy_records = lazy_records & ~RANGE_OF(id);
            if :: !FLAW(lazy_free_is_instant) -> will_free(HOOK, RANGE_OF(id)) :: else fi;
            prepare(FREE_EVENT, id)
        :: !was_lazy && (state[r] == kLive || state[r] == kFreeing) -> begin_free_at(r)
        :: else -> again = true
        fi
    }
    if
    :: d_step { /* begin_free_by_asking, whose refresh finds the caller's own allocation */
           again -> again = false;
           first_in_the_way(id);
           assert(!IS_GONE(r, id));
           if :: r == 0 -> insert_record(id) :: else fi
       }
       d_step {
           will_free(HOOK, RANGE_OF(id));
           lazy_records = lazy_records & ~RANGE_OF(id);
           begin_free_at(id)
       }
    :: !again
    fi;
    d_step { if :: !FLAW(free_event_after_the_driver) -> raise() :: else fi }
}

/* ---- teardown.cpp ---- */

inline announce_frees(sorts) {
    do
    ::  d_step { next_live_record(sorts); if :: r != 0 -> begin_free(r) :: else fi }
        if :: d_step { event != 0 -> raise() } :: event == 0 -> break fi
    od;
    skip
}

/* ---- lookup.cpp ---- */

hidden byte still_true;

inline keep_answer() {
    still_true = found != 0 && (untouched[me] & RANGE_OF(found));
    if
    :: found != known && IN_MAP(known) && !IS_BELIEVED(state[known]) -> mark_gone(known, UNCLAIMED)
    :: else
    fi;
    if
    :: still_true && memory[found].sort != GRAPH -> /* try_insert */
        first_in_the_way(found);
        if :: r == 0 -> insert_record(found) :: else fi
    :: else
    fi
}

/* What the cache answers by itself is a matter for believed_is_true. */
inline lookup_slow(at) {
    known = map[at];
    if
    :: known != 0 && driver[at] == known -> known = 0
    :: known == 0 || driver[at] != known ->
        d_step { begin_query() }
        found = driver[at];
        d_step { keep_answer(); untouched[me] = 0; known = 0; found = 0 }
    fi
}
