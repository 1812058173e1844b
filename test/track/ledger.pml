/* Publish, tombstone and fill (src/cuda/ledger.cpp, ending.cpp, sketches.cpp and changes.hpp). Two
 * threads allocate and free at one address while a third looks it up, and keeps what the driver
 * says. An atomic block is a section under the state lock, or one call of the driver's.
 *
 * A flaw, named in the environment, breaks one rule or allows the reordering that a relaxed access
 * would. */
#define FLAW(name) c_expr { !(strcmp)((getenv)("FLAW"), #name) } /* spin refuses a bare call */

#define ALLOCATIONS 3

byte driver;   /* the id of the allocation at the address, or 0 */
byte last_id;
byte record;   /* the id in its record, or 0 */
byte ticket;   /* not 0: the record is the tombstone of that free */
bool sketched;
byte count, begun, ended; /* Changes */

#define LIVE (record != 0 && ticket == 0)

inline take_back() { driver = 0 }
inline condemn() { atomic { record = id; ticket = id; count++ } }

inline free_sketched() {
    atomic {
        sketched -> sketched = false;
        count++;
        if
        :: FLAW(sketched_free_is_instant)
        :: else -> begun++
        fi
    }
    if
    :: FLAW(sketched_free_is_instant) -> take_back()
    :: FLAW(relaxed_end_of_change) -> ended++; take_back()
    :: else -> take_back(); ended++
    fi
}

inline free_recorded() {
    if
    :: FLAW(retract_after_the_free) -> take_back(); condemn()
    :: FLAW(no_tombstone) -> atomic { record = 0; count++ }; take_back()
    :: else ->
        condemn();
        if
        :: atomic { ticket == id -> ticket = 0; count++ } /* it fails once */; condemn()
        :: skip
        fi;
        take_back()
    fi;
    atomic {
        count++;
        if
        :: ticket == id -> record = 0; ticket = 0
        :: FLAW(no_ticket) -> record = 0; ticket = 0
        :: else
        fi
    }
}

active [2] proctype owner() {
    byte id;
end:
    do
    :: atomic { driver == 0 && last_id < ALLOCATIONS -> last_id++; id = last_id;
           if
           :: FLAW(publish_before_the_allocation) -> record = id; ticket = 0
           :: else -> driver = id
           fi
       }
       driver = id;
       atomic {
           if
           :: record == 0 -> sketched = true
           :: record = id; ticket = 0; sketched = false
           fi
       }
       /* Without either, registered memory would read as host, and a replay would miss a buffer. */
       assert(sketched || (LIVE && record == id));
       if
       :: free_sketched()
       :: !sketched -> free_recorded()
       fi
    od
}

active proctype lookup() {
    byte count_before, ended_before, known, found;
    if
    :: count_before = count; ended_before = ended; known = record; found = driver
    :: FLAW(relaxed_change_loads) ->
        known = record; found = driver; count_before = count; ended_before = ended
    fi;
    atomic {
        if
        :: found != 0 && found != known && record == 0 ->
            if
            :: count == count_before && begun == ended_before -> record = found; sketched = false
            :: FLAW(fill_not_checked) -> record = found; sketched = false
            :: else
            fi
        :: else
        fi
    }
}

/* At no moment would the cache answer with an id that the driver does not have there. */
active proctype reader() { assert(!LIVE || record == driver) }
