// Sizes that a trace computes from data. Each is a dim like those that a call supplies, and the
// rules of padded.h cannot tell them apart. But a caller never learns one. So a condition on it is
// checked by the function's own graph, and no input or result may have it.
#pragma once

#include "tensor/record/sizes.h"
#include "tensor/record/value.h"

// A new dim, from 0 to `most`, whose value is the i64 `count` of rank 0.
int64_t size_computed_from(value *count, int64_t most);
bool size_is_computed(int64_t size);

// `x`, unless a condition on a computed size is broken, which then fails its computation.
value *if_sizes_hold(value *x);
// A copy of the table of the thread's trace, with only what a caller supplies and checks. NULL if
// that is nothing.
const size_table *supplied_sizes(arena *a, const trace_sizes *s);
