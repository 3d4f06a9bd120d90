// Storages: the one mutable thing. A storage names a value, and remembers the last one that was
// realized until its pending writes have run.
#pragma once

#include "tensor/frame/thread.h"

// The items of a tensor from a position that only a compiled function's call will know.
typedef struct window {
    tensor parent;
    value *index; // for OP_GATHER and OP_SCATTER
    int axis;
} window;

// How a trace has used a storage, which a call of its function must know.
typedef struct trace_use {
    uint64_t first_write, last_access; // serials, or 0
    variable **read_as;                // if it is a shadow, the variables it was read through
    int read_as_count;
} trace_use;

struct storage {
    ring writes; // first, so that the members of a thread's ring are storages
    int references;
    uint64_t serial;
    device device;
    value *value;
    value *settled; // what it goes back to if its pending writes fail; NULL if there are none
    bool listed;    // for whoever holds the lock, and false otherwise
    ring unread;    // its place among a thread's pending results,
    int64_t round;  // and when it was made: see pending.c

    // The history of `value` belongs to one family of views. The others read it detached.
    uint64_t author;
    int64_t author_tensors; // at least as many as there are
    bool orphaned;          // the last of them has gone
    variable *input;

    memory *home; // once its address has been seen, where it returns whenever that is asked for
    bool exposed; // its mutable pointer is out, or it wraps a user's memory
    int lenders;
    bool read_only;

    uint64_t trace;         // the one that it was made in, or 0
    value *initial;         // there, the value that a function's argument replaces
    trace_use use;          // and how the trace has used it
    struct shadow *shadows; // its stand-ins in traces
    window *window;         // if so, reads and writes go through to the parent
};

typedef VEC(storage *) storage_vec;

static inline bool storage_is_shared(const storage *s) { return s->exposed || s->lenders; }

// One reference, on the operation's device.
storage *storage_new(value *v);
static inline storage *storage_retain(storage *s) { return s->references++, s; }
void storage_release(storage *s);
// Hands a reference to the operation, and returns it.
storage *storage_own(storage *s);
// Replaces the value by one with the same elements.
void storage_set(storage *s, value *v);
// Brings the value of a window up to date with its parent, and finds the storage under all windows.
void storage_refresh(storage *s);
storage *storage_root(storage *s);
// Drops the history of a stored value that only detached tensors can reach.
void storage_forget_history(storage *s);
// Ends the pending writes of a storage: they have been realized, or they are given up.
void storage_commit(storage *s);
void storage_roll_back(storage *s);
// Whether nothing but `s` can see the memory of its stored value, given `known` other references.
bool storage_owns_memory(const storage *s, const value *v, int known);

// A contiguous tensor of type `t` over the start of `s`. It is not counted.
tensor tensor_over(storage *s, const type *t);
// Fails unless `t` may be written in place.
void require_writable(const tensor *t);
// The view that an operation gives of `t`, yet to be given its layout. It is not counted.
tensor tensor_view(const tensor *t);

// Shared storages: see share.c.

// The `count` elements of a shared storage from `first`, as they are now, or all of them with their
// history if `count` is negative.
value *storage_borrow(const storage *s, int64_t first, int64_t count);
// Gives a borrowed value a copy of its own.
frit_status value_secure(value *v);
// Secures what the operation has borrowed and something still needs. What cannot be is lost.
frit_status end_borrowing(operation *o);
// Puts the stored value of `s` at the address that it has shown, or settles on one.
void storage_go_home(storage *s);
// Gives whoever still reads the home of `s` a copy, so that it can be written or freed.
frit_status storage_evict_readers(storage *s);
