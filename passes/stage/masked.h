// What becomes of a masked term on its way through a softmax.
#pragma once

#include "ir/loop/expr.h"

static inline bool x_is_float(const expr *e, double value) {
    return e->kind == X_CONST && dtype_is_float(e->dtype) && e->value.f == value;
}

// The constant that `e` is, now that a mask along `vars` has made its operands `in`; or NULL. A
// value of the row, such as its maximum, does not change what masked terms are. If it is NaN or
// infinite, the terms that are kept show it.
const expr *x_absorbed(pool *p, const expr *e, const expr *const *in, uint64_t vars);
