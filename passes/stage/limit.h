// Arithmetic on limits: i64 expressions without variables, whose values are known at run time.
// Whether a mask can go, or two loops can be one, hangs on comparing them while planning. So these
// give equal limits one form wherever they can.
#pragma once

#include "ir/loop/expr.h"

// Whether `a` never exceeds `b`. It may fail to see that.
bool limit_at_most(pool *p, const expr *a, const expr *b);
const expr *limit_max(pool *p, const expr *a, const expr *b);
const expr *limit_min(pool *p, const expr *a, const expr *b);
const expr *limit_clamp(pool *p, const expr *e, int64_t low, int64_t high);
// How many pieces of `size` it takes to cover `limit`.
const expr *limit_pieces(pool *p, const expr *limit, int64_t size);
// A number that divides every value of `limit`, or 0 if it is always 0.
int64_t limit_divisor(const expr *limit);
