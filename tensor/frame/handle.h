// From handles to tensors and back, inside an operation.
#pragma once

#include "tensor/storage/tensor.h"

static inline bool is_given(frit_tensor t) { return t.id != 0; }
// The tensor behind a handle, dense or sparse. Fails for an undefined, stale or error tensor, and
// for a complex one unless the operation takes those.
tensor *tensor_of(frit_tensor t);
tensor *dense_of(frit_tensor t);
// tensor_read of a dense handle.
value *take(frit_tensor t);
// The tensor behind a handle, or NULL. Never fails, and leaves the thread's description alone.
tensor *tensor_find(frit_tensor t);
// Fails with what is wrong with a handle that names no tensor.
_Noreturn void refuse_handle(frit_tensor t);

// Fails unless a new handle would have an owner.
void require_scope(void);
// After that, a handle to all of a storage, or to the complex numbers whose pairs it holds.
frit_tensor publish_storage(storage *whole, bool is_complex);
// A new handle to `t`, for views and sparse tensors. Runs nothing.
frit_tensor publish(const tensor *t);

// An error tensor, even if no scope is open or no memory is left.
frit_tensor error_handle(frit_status status, const char *message);
// One that takes no cell, and so has no message of its own.
static inline frit_tensor bare_error(frit_status status) {
    return (frit_tensor){(uint64_t)status << 32};
}
