// Reading and writing tensors, inside an operation.
#pragma once

#include "tensor/storage/storage.h"

// Fails unless `t` may be written in place.
void require_writable(const tensor *t);
// The view that an operation gives of `t`, yet to be given its layout. It is not counted.
tensor tensor_view(const tensor *t);

// A storage holds real numbers, and the layout of a complex tensor counts pairs of them. These give
// the view of the pairs, which for a real tensor is itself, and the reverse. Neither is counted.
tensor tensor_pairs(const tensor *t);
tensor tensor_complex(const tensor *pairs);
static inline bool tensor_is_complex(const tensor *t) {
    return dtype_is_complex(t->layout.type.dtype);
}

// Brings the value of a dynamic view up to date with its parent, and finds the storage under all
// dynamic views.
void storage_refresh(storage *s);
storage *storage_root(storage *s);

// Its elements as they are now, with its history unless grad mode is off. Claims its device.
value *tensor_read(const tensor *t);
// Replaces its elements by `v`, of the same type.
void tensor_write(const tensor *t, value *v);

// Whether `t` is all of its storage, in order.
bool tensor_is_whole(const tensor *t);
// Whether dynamic sizes keep its strides and offset from being those of a call's tensor.
bool tensor_is_padded(const tensor *t);
// The variable or input that `t` is the whole of, or NULL.
variable *tensor_leaf(const tensor *t);
// Makes `t` a variable with no history. It keeps its storage, unless it overlaps itself.
void tensor_make_variable(tensor *t);
// Makes `t`, which is a variable or has no history, a view of what `data` views, and leaves it so.
void tensor_set_data(tensor *t, const tensor *data);
// Makes `t` a view with no history, and no longer a variable.
void tensor_detach(tensor *t);
// Whether it is a variable, or has history from a variable or an input that still has a handle.
bool tensor_has_history(const tensor *t);
// The same, counting only variables.
bool tensor_requires_grad(const tensor *t);

bool tensor_is_packed(const tensor *t);
// `t`, or if that is quantised a copy which the operation owns, to be realized in its place.
const tensor *tensor_unpacked(const tensor *t);
bool tensor_is_read_only(const tensor *t);
