// Recording primitives, inside an operation. Each function returns a value that the operation owns
// until it ends, or leaves the operation with an error, so composites read like mathematics.
// Operands must already follow the primitive's rule: nothing here promotes or broadcasts unasked.
#pragma once

#include "tensor/context/context.h"
#include "tensor/record/value.h"

// Any primitive. `n` gives op, arity, type and attributes; its map is copied.
value *record(const node *n, value *const *operands);

// Elementwise primitives, on operands of one shape.
value *record_unary(op o, value *x);
value *record_binary(op o, value *x, value *y);
value *record_where(value *condition, value *x, value *y);
value *record_check(value *x, check c);               // fills in `c.who`
value *record_conversion(value *x, frit_dtype dtype); // That of a scalar is a scalar, not weak.
// These return `x` itself when there is nothing to do.
static inline value *record_cast(value *x, frit_dtype dtype) {
    return x->type.dtype == dtype && !x->weak ? x : record_conversion(x, dtype);
}
value *record_reshape(value *x, int rank, const int64_t *dims);
value *record_expand(value *x, int rank, const int64_t *dims); // broadcasts, aligned at the end
value *record_stop_gradient(value *x);

// `map` has an entry for each axis of `x`.
value *record_view(value *x, int rank, const int64_t *dims, const view_axis *map);
value *record_reduce(op o, value *x, uint64_t axes);

// A constant of a formula, in every element of `t`, compiled into kernels.
value *record_const(const type *t, scalar constant);
// A number of rank 0 that may differ next time, passed to kernels as an argument. Both take their
// number already rounded to the dtype.
value *record_scalar(frit_dtype dtype, scalar number);
// The same, but an infinity is a constant. It is a mask, not a setting that will change, and a plan
// can skip what it hides only if it sees it.
value *record_number(frit_dtype dtype, scalar number);
// `x`, of rank 0, as a user's plain number. In a trace it need not be a VALUE_SCALAR.
value *record_weak(value *x);
value *record_iota(const type *t, int axis);

// The contents of `b`, whose reference it takes over. A wrapped buffer is never written.
value *record_buffer(const type *t, buffer *b);
// A copy of host memory, on the operation's device.
value *record_data(const type *t, const void *data);

// `x` as the current value of `v`.
value *record_mark(value *x, variable *v);

// The elements of `v` in other memory, with the history of `v`.
value *record_twin(value *v, memory *m);

value *own_slowly(value *v);
// Hands a reference to the operation, and returns it. NULL means that memory ran out.
static inline value *own(value *v) {
    thread *t = lock_holder;
    if (!v || t->temporary_count == t->temporary_capacity)
        return own_slowly(v);
    return t->temporaries[t->temporary_count++] = v;
}
// Fails if `v` can never be computed or read.
void require_intact(const value *v);
