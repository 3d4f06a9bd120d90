// Which dtype an operation gives, and which it computes in. Operands come in three ranks: tensors
// with axes, tensors without, and plain numbers. A lower rank counts only if it is of a higher kind
// (bool, integer, float, complex), so that a number never widens a tensor.
#pragma once

#include "tensor/ops/formula.h"

frit_dtype promote_dtypes(frit_dtype a, frit_dtype b);
// The dtype of a result of these operands. Null ones are skipped.
frit_dtype promoted_dtype(value *const *operands, int count);
// What a function that gives floats makes of `dtype`.
static inline frit_dtype floating_dtype(frit_dtype dtype) {
    return dtype_is_float(dtype) ? dtype : FRIT_F32;
}
// f16 and bf16 compute in f32, and the operation rounds once at its end.
static inline frit_dtype computing_dtype(frit_dtype dtype) {
    return dtype_is_half(dtype) ? FRIT_F32 : dtype;
}

// take(), with a plain number given the dtype that it has on its own.
value *take_alone(frit_tensor t);
value *take_float(frit_tensor t);
// A tensor whose dtype must be that of `other`. The second gives NULL if it is left out.
value *take_like(frit_tensor t, const value *other, const char *role);
value *take_optional_like(frit_tensor t, const value *other, const char *role);
value *take_mask(frit_tensor t);

// `x` ready for computing a result of `dtype`. Scalars are not rounded to f16 or bf16 on the way.
value *operand_for(value *x, frit_dtype dtype);
// `x` in the dtype that it computes in.
static inline value *widened(value *x) { return record_cast(x, computing_dtype(x->type.dtype)); }
// `x` cast to `dtype`, where a plain number that does not fit is an error.
value *stored_as(value *x, frit_dtype dtype);
// Ends an operation that has computed `v` and gives the dtype of `like`.
static inline frit_tensor result_like(value *v, const value *like) {
    return result(record_cast(v, like->type.dtype));
}
// A formula that gives floats, applied in the dtype that it computes in and then rounded.
static inline value *as_floats(value *x, value *(*formula)(value *)) {
    frit_dtype dtype = floating_dtype(x->type.dtype);
    return record_cast(formula(record_cast(x, computing_dtype(dtype))), dtype);
}
// The whole of a public function of that kind.
#define FLOAT_FUNCTION(name, formula)                                                              \
    frit_tensor frit_##name(frit_tensor x) {                                                       \
        OPERATION();                                                                               \
        return result(as_floats(take_alone(x), formula));                                          \
    }

// Fails unless `dtype` is among `kinds`, a union of ON_BOOL, ON_INT and ON_FLOAT.
void require_kind(frit_dtype dtype, unsigned kinds);
