// What a handle refers to. A tensor is a layout over a storage, and a storage names its current
// value: an in-place operation gives it a new one, and earlier readers keep the one they saw.
#pragma once

#include "tensor/storage/layout.h"

#include <frit/device.h>

typedef struct storage storage;

typedef struct tensor {
    layout layout;      // of a sparse tensor, only the type
    storage *storage;   // NULL if it is sparse
    uint64_t family;    // views share one, and detaching starts another: see storage.author
    variable *variable; // if it is a variable or a view of one
    struct sparse *sparse;
} tensor;

enum { SPARSE_PARTS = 3 };

// A sparse tensor is a few dense ones. Realizing, moving, cloning or detaching it does so to each.
typedef struct sparse {
    int references;
    frit_layout layout;
    bool coalesced;
    int part_count;
    tensor parts[SPARSE_PARTS]; // the values first, then the indices or the rows and columns
} sparse;

// Counts a copy of `t` as a reference to what it names, and the reverse.
void tensor_retain(const tensor *t);
void tensor_release(const tensor *t);
device tensor_device(const tensor *t);

// The rest is for use inside an operation.

// A contiguous tensor in a new storage on the operation's device. The operation owns it.
tensor *tensor_new(value *v);
// A second reference to what `t` names, which the operation owns.
tensor *tensor_copy(const tensor *t);
// A sparse tensor of type `t` with the fields of `model`, sharing the storages of its parts.
tensor *tensor_new_sparse(const type *t, const sparse *model);
// Its elements as they are now, with its history unless grad mode is off. Claims its device.
value *tensor_read(const tensor *t);
// Replaces its elements by `v`, of the same type.
void tensor_write(const tensor *t, value *v);

// Whether `t` is all of its storage, in order.
bool tensor_is_whole(const tensor *t);
// The variable or input that `t` is the whole of, or NULL.
variable *tensor_leaf(const tensor *t);
// Makes `t` a variable with no history. It keeps its storage, unless it overlaps itself.
void tensor_make_variable(tensor *t);
// Makes `t` a view with no history, and no longer a variable.
void tensor_detach(tensor *t);
// Whether it is a variable, or has history from a variable or an input that still has a handle.
bool tensor_has_history(const tensor *t);
// The same, counting only variables.
bool tensor_requires_grad(const tensor *t);

// Shares the storage of `t`, until as many calls of tensor_unlend, and gives the address of its
// first element on its device.
void *tensor_lend(const tensor *t);
void tensor_unlend(const tensor *t);
bool tensor_is_read_only(const tensor *t);

// Public devices to internal ones, and back. The first opens the device.
device device_from_public(frit_device d);
frit_device device_to_public(device d);
