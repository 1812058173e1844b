/* The reader protocol of src/cache/reclaim.hpp: a writer links, unlinks and reuses one record while
 * a reader looks it up without a lock. Readers write nothing, so one stands for any number.
 *
 * Spin runs each process in program order, which is what Shared's acquires and releases buy. A flaw,
 * named in the environment, either removes a step or allows the one reordering that a relaxed access
 * would. */
#define FLAW(name) c_expr { !(strcmp)((getenv)("FLAW"), #name) } /* spin refuses a bare call */

#define VERSIONS 4
#define ADDRESS_OF(version) ((version) % 2)

byte epoch;
bool linked[2];       /* the map: whether an address leads to the record */
byte first, second;   /* the record's fields, each of which holds its version */
byte published, gone; /* for the assertions: the last version linked, and the last one unlinked */

inline link() { atomic { linked[ADDRESS_OF(version)] = true; published = version } }
inline unlink() { atomic { linked[ADDRESS_OF(version - 1)] = false; gone = version - 1 } }
inline advance() {
    if
    :: FLAW(epoch_never_advances)
    :: else -> epoch++
    fi
}

active proctype writer() {
    byte version;
    for (version : 1 .. VERSIONS) {
        if
        :: unlink(); advance(); first = version; second = version; link()
        :: FLAW(relaxed_epoch_store) -> advance(); unlink(); first = version; second = version; link()
        :: FLAW(relaxed_field_store) -> unlink(); first = version; advance(); second = version; link()
        :: FLAW(relaxed_link_store) -> unlink(); advance(); first = version; link(); second = version
        fi
    }
}

active proctype reader() {
    byte address, gone_before, began, ended, one, other;
    bool found;

    select(address : 0 .. 1);
    gone_before = gone;
    if
    :: began = epoch; found = linked[address]; one = first; other = second; ended = epoch
    :: FLAW(relaxed_epoch_load) ->
        found = linked[address]; began = epoch; one = first; other = second; ended = epoch
    :: FLAW(relaxed_link_load) ->
        began = epoch; one = first; found = linked[address]; other = second; ended = epoch
    :: FLAW(relaxed_field_load) ->
        began = epoch; found = linked[address]; one = first; ended = epoch; other = second
    :: FLAW(epoch_not_checked) -> found = linked[address]; one = first; other = second
    fi;

    if
    :: found && began == ended ->
        assert(one == other);                            /* not torn */
        assert(ADDRESS_OF(one) == address);              /* not another address's */
        assert(gone_before < one && one <= published)    /* linked at some time during the lookup */
    :: else
    fi
}
