// The rules that say how far each primitive's result may be from the evaluator's.
#pragma once

#include "tests/support/random_graph.h"

// The bits of `expected.origin`. Elementwise work and movement pass them on.
enum { FROM_POSITIONS = 1, FROM_MASK = 2, FROM_DIVISION = 4 };

static inline scalar element(const expected *e, int64_t i) {
    return scalar_load(e->type->dtype, e->data + i * dtype_size(e->type->dtype));
}

static inline void fill(double *slack, const type *t, double value) {
    for (int64_t i = 0, count = type_count(t); i < count; i++)
        slack[i] = value;
}

bool any_slack(const expected *e);
// That of `out`, which the evaluator has made from `in`.
double *slack_of(arena *a, const node *n, const expected *in, const expected *out);
// Adds one step's rounding to a running sum, which may start from zero and get `first` at the end.
void allow_other_order(const expected *sum, const expected *first);
