/* The functions of src/track that need the state lock, under their own names. A record is named by
 * its allocation's id, and a range is a set of addresses. */

mtype = { kNew, kLive, kSampled, kUnverified, kFreeing, kFreeQueued, kStale, kAnnouncing,
          kRemoved };
mtype = { kFree, kRelease, kOther };
mtype = { kFreed, kQueued, kFailed };

#define IS_BELIEVED(s) (s == kLive || s == kSampled)
#define AWAITS_LATE_FREE(s) (s == kStale || s == kAnnouncing)
#define IS_HELD(s) (s == kSampled || s == kUnverified || s == kFreeing || AWAITS_LATE_FREE(s))
#define MAY_BE_LIVE(s) (IS_BELIEVED(s) || s == kUnverified)
#define OWES_FREE_EVENT(s) (MAY_BE_LIVE(s) || s == kStale)

/* Each thread has the Call of its hook, and one for the work that may be nested in that. */
#define UNCLAIMED 1
#define HOOK (2 * me)
#define NESTED (2 * me + 1)
#define CALLS 8
#define THREAD_OF(c) ((c) / 2)
#define IS_ELSEWHERE(c) (c != UNCLAIMED && THREAD_OF(c) != me)

typedef Call {
    mtype type; /* 0 unless it is listed */
    byte older;
    byte range;
    byte disturbances;
    bit tearing_down;
    bit bypasses_cache
};
Call calls[CALLS];
byte newest_call;
byte unclaimed_thread;
byte untouched[THREADS + 1]; /* of each thread's Query */
bool bypassed;
bool alloc_audience = true; /* somebody always listens for frees */

byte map[ADDRESSES];
byte lazy_records;
mtype state[IDS];
byte holder[IDS];
chan held[CALLS] = [IDS - 1] of { byte };
chan live[SORTS] = [IDS - 1] of { byte };

#define RANGE_OF(id) BIT(memory[id].address)
#define IN_MAP(id) (id != 0 && map[memory[id].address] == id)

hidden byte c, r, nth, a, group, found_call, unmapper, any_believed, announcer;
hidden byte moved, before, after, old_holder, new_holder;
hidden byte edge_seen[16 * 16];
#define EDGE(from, to) (from % 16 * 16 + to % 16)

/* ---- in_flight.cpp ---- */

inline find_call(matches) {
    c = newest_call;
    do :: c != 0 && !(matches) -> c = calls[c].older :: else -> break od;
    found_call = c
}

inline begin_call(call, its_type) {
    calls[call].type = its_type;
    calls[call].older = newest_call;
    newest_call = call
}

inline end_call(call) {
    REQUIRE(nothing_left_held, len(held[call]) == 0 && !calls[call].tearing_down);
    find_call(calls[c].older == call);
    if
    :: found_call != 0 -> calls[found_call].older = calls[call].older
    :: else -> newest_call = calls[call].older
    fi;
    if
    :: calls[call].bypasses_cache ->
        find_call(calls[c].bypasses_cache);
        bypassed = found_call != 0 && !FLAW(first_teardown_to_end_lifts_bypass)
    :: else
    fi;
    calls[call].type = 0; calls[call].older = 0;
    calls[call].disturbances = 0; calls[call].bypasses_cache = false
}

inline tell_queries(freed) {
    for (nth : 1 .. THREADS) { untouched[nth] = untouched[nth] & ~(freed) }
    skip
}

inline will_free(call, freed) {
    calls[call].range = calls[call].range | freed;
    if :: !FLAW(free_does_not_tell_queries) -> tell_queries(freed) :: else fi
}

inline begin_query() {
    untouched[me] = EVERYTHING;
    for (c : 2 .. CALLS - 1) {
        if
        :: calls[c].range != 0 && !FLAW(query_ignores_frees_under_way) ->
            untouched[me] = untouched[me] & ~calls[c].range
        :: else
        fi
    }
    skip
}

inline begin_teardown(call, bypass) {
    calls[call].type = kFree;
    calls[call].tearing_down = true;
    will_free(call, EVERYTHING);
    calls[call].bypasses_cache = bypass && !FLAW(no_bypass);
    bypassed = bypassed || calls[call].bypasses_cache
}

/* Nothing reads the count of the unclaimed call. */
inline disturb(call) {
    if :: calls[call].type != 0 -> calls[call].disturbances++ :: else fi
}

inline leave_driver(call) {
    calls[call].range = 0;
    if
    :: calls[call].tearing_down && !FLAW(teardown_disturbs_nobody) ->
        for (c : 2 .. CALLS - 1) { disturb(c) }
    :: else
    fi;
    calls[call].tearing_down = false
}

inline hold(call, record) {
    if
    :: call == UNCLAIMED ->
        unclaimed_thread = (len(held[UNCLAIMED]) == 0 || unclaimed_thread == me -> me : 0)
    :: else
    fi;
    held[call] ! record
}

#define MAY_CLAIM(its_type) (len(held[UNCLAIMED]) > 0 && \
    (its_type == kFree || unclaimed_thread == me || FLAW(any_allocation_claims)))

/* Leaves the call in `unmapper`. */
inline note_unmap(freed) {
    if :: !FLAW(unmap_does_not_tell_queries) -> tell_queries(freed) :: else fi;
    for (c : 2 .. CALLS - 1) {
        if :: calls[c].type == kRelease && !FLAW(unmap_disturbs_no_release) -> disturb(c) :: else fi
    }
    find_call(THREAD_OF(c) == me);
    if
    :: found_call == 0 && any_believed && !FLAW(drivers_thread_is_nobodys) ->
        find_call(calls[c].tearing_down);
        if :: found_call == 0 -> find_call(calls[c].type == kRelease) :: else fi
    :: else
    fi;
    unmapper = (found_call != 0 -> found_call : UNCLAIMED);
    if
    :: calls[unmapper].type == kRelease && !FLAW(release_ignores_unmap) ->
        begin_teardown(unmapper, true)
    :: else
    fi
}

/* ---- record_states.cpp ---- */

/* It has no copy of is_edge. It prints each edge that it takes, for the suite to compare. */
inline set_state(record, new_state, call) {
    moved = record; after = new_state; new_holder = call;
    do
    ::  before = state[moved]; old_holder = holder[moved]; group = memory[moved].sort;
        state[moved] = after; holder[moved] = new_holder;
        if
        :: !edge_seen[EDGE(before, after)] ->
            edge_seen[EDGE(before, after)] = true;
            printf("edge "); printm(before); printf(" "); printm(after); printf("\n")
        :: else
        fi;
        assert(IS_HELD(after) == (new_holder != 0));
        if
        :: new_holder == 0 || new_holder != old_holder ->
            if
            :: old_holder != 0 -> held[old_holder] ?? eval(moved)
            :: before == kLive -> live[group] ?? eval(moved)
            :: else
            fi;
            if
            :: after == kLive -> live[group] ! moved
            :: new_holder != 0 -> hold(new_holder, moved)
            :: else
            fi
        :: else
        fi;
        if :: after == kUnverified -> disturb(new_holder) :: else fi;
        if
        :: after == kRemoved &&
           (before != kAnnouncing || IN_MAP(moved) || FLAW(late_free_unlinks_by_address)) ->
            REQUIRE(own_record_only, IN_MAP(moved) || map[memory[moved].address] == 0);
            map[memory[moved].address] = 0
        :: else
        fi;
        if
        :: before == kSampled && after != kLive && len(live[group]) > 0 &&
           !FLAW(lost_sample_is_not_replaced) ->
            live[group] ? <moved>; after = kSampled; new_holder = old_holder
        :: else -> break
        fi
    od;
    skip
}

inline insert_record(id) {
    assert(map[memory[id].address] == 0 && holder[id] == 0);
    map[memory[id].address] = id;
    state[id] = kNew;
    set_state(id, kLive, 0);
    if
    :: !FLAW(record_leaves_lazy_record) -> lazy_records = lazy_records & ~RANGE_OF(id)
    :: else
    fi;
    memory[id].promised = memory[id].sort != GRAPH
}

inline mark_gone(record, finder) {
    if
    :: state[record] != kAnnouncing ->
        announcer = (holder[record] != 0 && (finder == UNCLAIMED || IS_ELSEWHERE(holder[record])) &&
                     !FLAW(finder_announces) -> holder[record] : finder);
        if
        :: state[record] == kFreeQueued && !FLAW(end_of_queued_free_does_not_tell_queries) ->
            tell_queries(RANGE_OF(record))
        :: else
        fi;
        if
        :: OWES_FREE_EVENT(state[record]) || FLAW(gone_is_always_announced) ->
            set_state(record, kStale, announcer)
        :: else -> set_state(record, kRemoved, 0)
        fi
    :: else
    fi
}

/* ---- territory.cpp ---- */

inline note_unmapped_record(at) {
    r = map[at];
    any_believed = IS_BELIEVED(state[r]);
    note_unmap(BIT(at));
    if
    :: any_believed ->
        if
        :: !FLAW(unmapped_record_stays_believed) ->
            c = (holder[r] != 0 -> holder[r] : unmapper);
            set_state(r, kUnverified, c)
        :: else
        fi
    :: !any_believed && holder[r] != 0 ->
        if :: !FLAW(unmap_disturbs_nobody) -> disturb(holder[r]) :: else fi
    :: state[r] == kFreeQueued -> mark_gone(r, unmapper)
    :: else
    fi
}

/* ---- alloc.cpp and free.cpp ---- */

#define prepare(kind, id) event = kind; event_id = id

/* Leaves the record in `r`. */
inline first_in_the_way(id) {
    r = map[memory[id].address];
    if
    :: r != id && (state[r] == kFreeing || state[r] == kFreeQueued) ->
        mark_gone(r, UNCLAIMED); r = map[memory[id].address]
    :: else
    fi
}

inline begin_free(record) {
    will_free(HOOK, RANGE_OF(record));
    prepare(FREE_EVENT, record);
    if :: !FLAW(believed_during_its_free) -> set_state(record, kFreeing, HOOK) :: else fi
}

inline begin_free_at(record) {
    if :: MAY_BE_LIVE(state[record]) -> begin_free(record) :: else fi
}

/* ---- finish_call.cpp ---- */

inline revive(call, record) {
    if
    :: state[record] == kFreeing && alloc_audience && !FLAW(revival_is_not_announced) ->
        prepare(ALLOC_EVENT, record)
    :: state[record] == kFreeing && !alloc_audience -> memory[record].heard = ALLOC_EVENT
    :: else
    fi;
    if
    :: event != 0 && !FLAW(let_go_before_revival_is_announced) ->
        set_state(record, kUnverified, call)
    :: else ->
        set_state(record, kLive, 0);
        find_call(calls[c].tearing_down);
        if
        :: found_call != 0 && !FLAW(no_hand_over_to_teardown) ->
            set_state(record, kUnverified, found_call)
        :: else
        fi
    fi
}

/* With end_free. Sets `check` if only the driver can tell. */
inline advance(call, record, outcome) {
    if
    :: state[record] == kFreeing && outcome != kFailed ->
        after = (outcome == kQueued && memory[record].sort != POOL &&
                 !FLAW(queued_free_is_instant) -> kFreeQueued : kRemoved);
        set_state(record, after, 0)
    :: state[record] == kFreeing && outcome == kFailed &&
       (calls[call].disturbances == 0 || FLAW(failed_free_ignores_disturbances)) ->
        revive(call, record)
    :: state[record] == kStale ->
        prepare(LATE_FREE_EVENT, record);
        set_state(record, kAnnouncing, call)
    :: state[record] == kAnnouncing -> set_state(record, kRemoved, 0)
    :: else -> check = record; check_disturbances = calls[call].disturbances
    fi
}

/* The other cases of hand_over arise only in the child of a fork. */
inline claim_unclaimed(call) {
    do
    :: len(held[UNCLAIMED]) > 0 -> held[UNCLAIMED] ? <r>; set_state(r, state[r], call)
    :: else -> break
    od;
    unclaimed_thread = 0
}

/* ---- teardown.cpp ---- */

/* Leaves the record in `r`, or 0. `sort` is the search's place. */
inline next_live_record(sorts) {
    r = 0;
    do
    :: sort < SORTS && r == 0 ->
        if :: (sorts & BIT(sort)) && len(live[sort]) > 0 -> live[sort] ? <r> :: else -> sort++ fi
    :: else -> break
    od;
    if :: r == 0 -> sort = 0 :: else fi
}

inline distrust(sorts) {
    do
    ::  next_live_record(sorts);
        if :: r != 0 && !FLAW(nothing_is_distrusted) -> set_state(r, kUnverified, HOOK)
           :: else -> break
        fi
    od;
    sort = 0
}

inline sample(sorts) {
    leave_driver(HOOK);
    for (a : 0 .. SORTS - 1) {
        if
        :: (sorts & BIT(a)) && len(live[a]) > 0 && !FLAW(nothing_is_sampled) ->
            if
            :: FLAW(youngest_is_sampled) ->
                for (nth : 2 .. len(live[a])) { live[a] ? r; live[a] ! r }
            :: else
            fi;
            live[a] ? <r>;
            set_state(r, kSampled, HOOK)
        :: else
        fi
    }
    skip
}
