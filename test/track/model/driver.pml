/* What the driver may do. Each step can be seen by other threads. The library relies on three
 * things here:
 *   - a context does not end without unmapping something on the calling thread;
 *   - it cannot be made anew until it has ended;
 *   - in a free that has no hook, the id has gone by the time the unmapping can be noticed. */

byte references = 1; /* to the primary context */
bool context_ending;

/* At the lowest free address, so that addresses are reused. */
inline driver_allocates(id, its_sort) {
    a = 0;
    do :: driver[a] != 0 -> a++ :: else -> break od;
    last_id++; id = last_id;
    driver[a] = id; memory[id].address = a; memory[id].sort = its_sort
}

inline take_back(id) { driver[memory[id].address] = 0; memory[id].freed_by = me }

hidden byte caller;

/* The mmap hook, on the given thread. */
inline unmap(id, thread) {
    caller = me; me = thread;
    note_unmapped_record(memory[id].address);
    me = caller
}

#define IS_ONE_OF(id, sorts) (id != 0 && (sorts & BIT(memory[id].sort)))

/* A teardown ends each allocation of these sorts. It keeps the mapping, or unmaps it itself, or
 * leaves that to a thread of its own. */
inline driver_ends(sorts) {
    do
    :: d_step { place < ADDRESSES && !IS_ONE_OF(driver[place], sorts) -> place++ }
    ::  atomic {
            place < ADDRESSES && IS_ONE_OF(driver[place], sorts);
            found = driver[place];
            if
            :: unmapping_thread = 0
            :: unmapping_thread = me
            :: unmapping_thread = DRIVER_THREAD
            fi;
            d_step {
                if
                :: unmapping_thread != 0 ->
                    unmap(found, unmapping_thread); memory[found].unmapped = true
                :: else
                fi;
                if
                :: unmapping_thread == me && operation == RELEASE ->
                    has_unmapped = true; close_window(me)
                :: else
                fi;
                unmapping_thread = 0
            }
        }
        d_step {
            take_back(found);
            if
            :: (operation == RELEASE && !has_unmapped) ||
               (memory[found].sort == OLD_IMPORT && !memory[found].unmapped) ->
                memory[found].window_of = me
            :: else
            fi;
            found = 0; place++
        }
    :: d_step { place == ADDRESSES -> place = 0 }; break
    od;
    skip
}

/* The context's own memory, which has no record. */
inline driver_unmaps_context() {
    any_believed = false;
    note_unmap(0);
    close_window(me);
    has_unmapped = false; context_ending = false
}
