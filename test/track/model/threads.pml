/* A thread makes the calls of its plan, one after another. */

chan plan[THREADS + 1] = [4] of { mtype, byte };

/* The functions of teardown.cpp differ in how they begin, and in these sorts of memory. */
inline choose_sorts() {
    ended = 0; certain = 0; distrusted = 0; sampled = 0;
    if
    :: operation == RELEASE -> ended = IN_PRIMARY; sampled = EVERYTHING
    :: operation == DESTROY_CONTEXT -> ended = argument; certain = argument; sampled = EVERYTHING
    :: operation == UNLOAD_MODULE ->
        ended = IN_MODULE; certain = BIT(VARIABLE); distrusted = BIT(UNOWNED)
    :: operation == DESTROY_POOL ->
        ended = IN_IMPORTED_POOL; distrusted = BIT(IMPORT); sampled = IN_IMPORTED_POOL | BIT(POOL)
    :: else
    fi
}
#define ENDS_CONTEXT (operation == RELEASE || operation == DESTROY_CONTEXT)

inline tear_down() {
    if
    :: d_step { operation == RELEASE -> begin_call(HOOK, kRelease) }
       d_step {
           !context_ending;
           references--; context_ending = references == 0;
           outcome = (context_ending -> kFreed : kFailed)
       }
    :: d_step {
           operation != RELEASE -> begin_call(HOOK, kFree);
           begin_teardown(HOOK, ENDS_CONTEXT)
       }
       announce_frees(certain);
       d_step { distrust(distrusted) }
       if :: outcome = kFreed :: outcome = kFailed fi
    fi;
    if
    :: outcome == kFreed ->
        driver_ends(ended);
        d_step { if :: operation == RELEASE -> driver_unmaps_context() :: else fi }
    :: else
    fi;
    if
    :: d_step { operation == RELEASE && calls[HOOK].disturbances == 0 -> end_call(HOOK) }
    :: operation == RELEASE && calls[HOOK].disturbances != 0 ->
       d_step { exists = references > 0 || context_ending; outcome = kFreed }
       d_step {
           if
           :: exists && (!calls[HOOK].tearing_down || FLAW(active_context_has_lived)) ->
               calls[HOOK].tearing_down = false; end_call(HOOK)
           :: else -> begin_teardown(HOOK, true)
           fi;
           exists = false
       }
    :: operation != RELEASE
    fi;
    if
    :: calls[HOOK].type != 0 && operation != UNLOAD_MODULE ->
        d_step { if :: ENDS_CONTEXT -> distrust(BIT(UNOWNED)) :: else fi }
        d_step { sample(sampled) }
    :: else
    fi
}

inline free_allocation(id) {
    begin_free_allocation(id);
    if
    :: d_step { operation == FAIL_TO_FREE -> outcome = kFailed }
    :: operation != FAIL_TO_FREE ->
        d_step {
            REQUIRE(free_before_driver,
                    memory[id].heard == FREE_EVENT && memory[id].announced_by == me);
            outcome = (operation == FREE -> kFreed : kQueued);
            if
            :: operation == FREE || memory[id].sort == POOL -> take_back(id)
            :: else -> memory[id].queued = true
            fi
        }
    fi
}

proctype thread(byte me) {
    mtype operation, outcome, event;
    byte argument, mine, event_id, check, check_disturbances, known, found, sort, place;
    byte ended, certain, distrusted, sampled, unmapping_thread;
    bit exists, again, was_lazy, has_unmapped;

    do
    ::  d_step {
            plan[me] ? operation, argument;
            choose_sorts();
            if :: IS_FREE(operation) && argument == MINE -> argument = mine :: else fi
        }
        if
        :: d_step { operation == ALLOCATE -> driver_allocates(mine, argument); argument = mine }
allocated:  skip;
            note_allocation(argument)
        :: IS_FREE(operation) || IS_TEARDOWN(operation) ->
            if
            :: d_step { operation == FREE_ELSEWHERE -> begin_call(HOOK, kFree) }
            :: IS_FREE(operation) && operation != FREE_ELSEWHERE -> free_allocation(argument)
            :: IS_TEARDOWN(operation) -> tear_down()
            fi;
            finish_call(HOOK, outcome);
            d_step {
                close_window(me);
                again = was_lazy && outcome == kFailed && !FLAW(failed_lazy_free_is_forgotten);
                if :: was_lazy && outcome == kFailed -> memory[argument].heard = ALLOC_EVENT
                   :: else
                fi;
                was_lazy = false; outcome = 0
            }
            if :: atomic { again -> again = false; goto allocated } :: else fi
        :: operation == LOOK_UP -> lookup_slow(argument)
        :: d_step { operation == RETAIN && !context_ending -> references++ }
        :: operation == AWAIT_FREE_EVENT && memory[argument].announced_by != 0
        :: d_step {
               operation == FREE_UNHOOKED || operation == REMAP ||
               (operation == LET_GO && memory[argument].queued);
               if
               :: operation != REMAP ->
                   take_back(argument);
                   memory[argument].unhooked = true; memory[argument].unmapped = true
               :: else
               fi;
               unmap(argument, me)
           }
        :: d_step { operation == LET_GO && memory[argument].queued -> take_back(argument) }
        :: d_step { /* insert_for_region */
               operation == REGISTER_GRAPH_MEMORY -> driver_allocates(mine, GRAPH);
               insert_record(mine)
           }
           d_step { /* remove_unwatched_records, at deregistration */
               if
               :: (state[mine] == kLive || state[mine] == kSampled || state[mine] == kUnverified) &&
                  !FLAW(unwatched_record_stays) ->
                   set_state(mine, kRemoved, 0)
               :: else
               fi
           }
           d_step { take_back(mine) }
        fi
    :: len(plan[me]) == 0 -> break
    od
}
