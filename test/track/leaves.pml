/* The reuse of the kind table's leaves (src/cache/kind_table.cpp): a writer moves one leaf between
 * two chunks, and adds and removes the records of its two grains, while a reader looks up a grain
 * without a lock. A record's kind is its chunk's number plus one, so a wrong chunk shows.
 *
 * Flaws are chosen as in readers.pml, which models the same protocol for records. */
#define FLAW(name) c_expr { !(strcmp)((getenv)("FLAW"), #name) } /* spin refuses a bare call */

#define STEPS 8
#define LINK 3 /* what the slab writes over the start of a free leaf */
#define PLACE(chunk, grain) (2 * (chunk) + (grain))

byte epoch;
bool linked[2]; /* the directory: whether a chunk leads to the leaf */
byte leaf[2];
byte users;

/* For the assertion: which records are visible, and which have been since the lookup began. */
bool visible[4], was_visible[4];

inline take_leaf() {
    if
    :: leaf[0] = 0; linked[chunk] = true
    :: FLAW(link_not_cleared) -> linked[chunk] = true
    :: FLAW(leaf_linked_before_it_is_cleared) -> linked[chunk] = true; leaf[0] = 0
    fi
}

inline retire_leaf() {
    if
    :: linked[chunk] = false; epoch++; leaf[0] = LINK
    :: FLAW(leaf_reused_in_the_same_epoch) -> linked[chunk] = false; leaf[0] = LINK
    :: FLAW(epoch_advanced_before_the_unlink) -> epoch++; linked[chunk] = false; leaf[0] = LINK
    :: FLAW(leaf_left_linked) -> epoch++; leaf[0] = LINK
    fi
}

active proctype writer() {
    byte step, chunk, grain;
    for (step : 1 .. STEPS) {
        if
        :: users == 0 -> select(chunk : 0 .. 1); take_leaf()
        :: else
        fi;
        select(grain : 0 .. 1);
        if
        :: !visible[PLACE(chunk, grain)] ->
            atomic { visible[PLACE(chunk, grain)] = true; was_visible[PLACE(chunk, grain)] = true }
            users++;
            leaf[grain] = chunk + 1
        :: else ->
            if
            :: leaf[grain] = 0
            :: FLAW(entry_left_behind)
            fi;
            users--;
            if
            :: users == 0 -> retire_leaf()
            :: else
            fi;
            visible[PLACE(chunk, grain)] = false
        fi
    }
}

active proctype reader() {
    byte chunk, grain, began, ended, entry;
    bool found;

    select(chunk : 0 .. 1);
    select(grain : 0 .. 1);
    was_visible[PLACE(chunk, grain)] = visible[PLACE(chunk, grain)];
    if
    :: began = epoch; found = linked[chunk]; entry = leaf[grain]; ended = epoch
    :: FLAW(epoch_read_after_the_directory) ->
        found = linked[chunk]; began = epoch; entry = leaf[grain]; ended = epoch
    :: FLAW(epoch_checked_before_the_leaf) ->
        began = epoch; found = linked[chunk]; ended = epoch; entry = leaf[grain]
    :: FLAW(directory_checked_in_place_of_the_epoch) ->
        found = linked[chunk]; entry = leaf[grain]; found = found && linked[chunk]
    fi;

    if
    :: found && began == ended && entry != 0 ->
        assert(entry == chunk + 1);              /* not another chunk's, and not the slab's link */
        assert(was_visible[PLACE(chunk, grain)]) /* at some time during the lookup */
    :: else
    fi
}
