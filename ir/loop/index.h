// Index expressions: sums of multiples of loop variables, with floor division and remainder. They
// are kept in one canonical form and simplified with intervals, so that a chain of views which
// cancel leaves nothing behind, and two ways to the same element are the same object.
#pragma once

#include "ir/loop/intern.h"

const expr *i_const(pool *p, int64_t value);
// Variable `number`, which stays from 0 up to, and not including, `extent`.
const expr *i_var(pool *p, int number, int64_t extent);
const expr *i_lane(pool *p, int lanes);

// constant + factor[0] * term[0] + ..., where the terms are of `dtype`.
const expr *i_affine(pool *p, frit_dtype dtype, int64_t constant, int count,
                     const expr *const *term, const int64_t *factor);
// a + factor * b
const expr *i_mix(pool *p, const expr *a, int64_t factor, const expr *b);
const expr *i_add(pool *p, const expr *a, const expr *b);
const expr *i_offset(pool *p, const expr *a, int64_t constant);
const expr *i_scale(pool *p, const expr *a, int64_t factor);
const expr *i_div(pool *p, const expr *a, int64_t divisor);
const expr *i_mod(pool *p, const expr *a, int64_t divisor);

// The position along an axis of `stride` and `extent` that the row-major `address` stands for.
const expr *i_digit(pool *p, const expr *address, int64_t stride, int64_t extent);

// How far `index` moves when variable `number` grows by one, or IRREGULAR if that is not constant.
#define IRREGULAR INT64_MAX
int64_t i_stride(const expr *index, int number);
