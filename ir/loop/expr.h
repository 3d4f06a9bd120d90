// Building the values of the loop IR. Addresses are built in ir/loop/index.h.
#pragma once

#include "ir/loop/index.h"

const expr *x_local(pool *p, int number, frit_dtype dtype, bool varying);
const expr *x_cast(pool *p, frit_dtype dtype, const expr *a);
const expr *x_bitcast(pool *p, frit_dtype dtype, const expr *a);
// These take any dtype, and compute f16 and bf16 in f32.
const expr *x_unary(pool *p, op o, const expr *a);
const expr *x_binary(pool *p, op o, const expr *a, const expr *b);
const expr *x_where(pool *p, const expr *condition, const expr *a, const expr *b);
const expr *x_fma(pool *p, const expr *a, const expr *b, const expr *c);
// OP_DOT. At least one of the three must be varying.
const expr *x_dot(pool *p, const expr *a, const expr *b, const expr *c);
const expr *x_check(pool *p, const check *c, const expr *a, const expr *guard);
const expr *x_load(pool *p, const array *from, const expr *index, const expr *guard);
const expr *x_fold(pool *p, op o, const expr *a);
// Whether `a` is from 0 up to, and not including, `extent`.
const expr *i_below(pool *p, const expr *a, int64_t extent);
// What `o`, which is OP_ADD, OP_MUL, OP_MAX or OP_MIN, gives for no values.
const expr *x_identity(pool *p, op o, frit_dtype dtype);
// `e` with other operands, simplified again.
const expr *x_rebuild(pool *p, const expr *e, const expr *const *in);

// The bits that an i32 may have set, as far as masks in it show.
uint32_t x_possible_bits(const expr *e);

// The dtype that arithmetic on `dtype` is done in.
static inline frit_dtype working_dtype(frit_dtype dtype) {
    return dtype_is_half(dtype) ? FRIT_F32 : dtype;
}
