// Storages, the one mutable thing, and the tensors that handles refer to. A tensor is a layout over
// a storage, and a storage names its current value: an in-place operation gives it a new one, and
// earlier readers keep the one they saw.
#pragma once

#include "tensor/storage/block_format.h"
#include "tensor/storage/journal.h"

typedef struct storage storage;

typedef struct tensor {
    layout layout;    // of a sparse tensor, only the type
    storage *storage; // NULL if it is sparse
    family *family;
    variable *variable; // if it is a variable or a view of one
    struct sparse *sparse;
} tensor;

enum { SPARSE_PARTS = 3 };

// A sparse tensor is a few dense ones. Realizing, moving, cloning or detaching it does so to each.
typedef struct sparse {
    int references;
    frit_layout encoding;
    bool coalesced;
    int part_count;
    tensor parts[SPARSE_PARTS]; // the values first, then the indices or the rows and columns
} sparse;

// The arrays of a quantised tensor: see packed.h.
typedef struct packed {
    block_format format;
    type type;                 // f32, of rank 1 or more. Its last axis is the matrix's columns
    value *parts[BLOCK_PARTS]; // NULL for those that it lacks
} packed;

// The items of a tensor from a position that only a compiled function's call will know, or all of
// them in a shape whose strides only it will know.
typedef struct dynamic_view {
    tensor parent;
    value *index; // for OP_GATHER and OP_SCATTER, or NULL for a reshape
    int axis;
} dynamic_view;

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
    journal_entry *journal;
    bool listed;   // for whoever holds the lock, and false otherwise
    ring unread;   // its place among a thread's pending results,
    int64_t round; // and when it was made: see pending.c

    const thread *updater; // the one that is in a compiled call which writes it, or NULL

    family founders;        // the tensor that it was made for, and the views of that
    family *author;         // whose history `value` has
    family *settled_author; // and `settled`, or NULL if that is the same
    bool orphaned;          // the author's last tensor has gone
    variable *input;

    memory *home; // once its address has been seen, where it returns whenever that is asked for
    bool exposed; // its mutable pointer is out, or it wraps a user's memory
    int lenders;
    bool read_only;
    packed *packed; // if it is quantised: what is read, in place of `value`

    uint64_t trace;             // the one that it was made in, or 0
    value *initial;             // there, the value that a function's argument replaces
    trace_use use;              // and how the trace has used it
    struct shadow *shadows;     // its stand-ins in traces
    dynamic_view *dynamic_view; // if so, reads and writes go through to the parent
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
// Replaces it by any other. Outside traces and bodies that is a pending write of this thread.
void storage_write(storage *s, value *v);
void storage_set_author(storage *s, family *author);
// Drops the history of a stored value that only detached tensors can reach.
void storage_forget_history(storage *s);
// Ends the pending writes of a storage: they have been realized, or they are given up.
void storage_commit(storage *s);
void storage_roll_back(storage *s);
// Whether nothing but `s` can see the memory of its stored value, given `known` other references.
bool storage_owns_memory(const storage *s, const value *v, int known);
// Gives whoever still reads the home of `s` a copy, so that it can be written or freed.
frit_status storage_evict_readers(storage *s);

// A contiguous tensor of type `t` over the start of `s`. It is not counted.
tensor tensor_over(storage *s, const type *t);
// A contiguous tensor in a new storage on the operation's device. The operation owns it.
tensor *tensor_new(value *v);
// A second reference to what `t` names, which the operation owns.
tensor *tensor_copy(const tensor *t);
// A sparse tensor of type `t` with the fields of `model`, sharing the storages of its parts.
tensor *tensor_new_sparse(const type *t, const sparse *model);
// Counts a copy of `t` as a reference to what it names, and the reverse.
void tensor_retain(const tensor *t);
void tensor_release(const tensor *t);
device tensor_device(const tensor *t);
