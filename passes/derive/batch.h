// Batching: a function of one example becomes a function of many.
#pragma once

#include "passes/derive/subgraph.h"

// The outputs of `f` with each example of `batches[j]` in place of input j, stacked. Batches and
// results list their `size` examples along a new first axis. An input whose batch is NO_REF stays
// as it is, and an output that is NO_REF stays so.
ref *batch_function(const subgraph *f, const ref *batches, int64_t size);

// The batched results of the recurrence `n`. An operand whose batch is NO_REF stays as it is.
ref *batch_recurrence(graph *g, const node *n, const ref *batches, int64_t size);

// `t` with a new first axis.
type batched_type(graph *g, const type *t, int64_t size);
// `x` with axis `from` moved to position `to`.
ref move_axis(graph *g, ref x, int from, int to);
