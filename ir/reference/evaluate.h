// The reference evaluator: each primitive in plain scalar C, sharing no code with the compiler.
#pragma once

#include "ir/graph/graph.h"

// One element of an elementwise primitive other than OP_CHECK. `from` is the dtype of its last
// operand and `to` that of its result.
scalar evaluate_scalar(op o, frit_dtype from, frit_dtype to, const scalar *operands);

// Runs `g` on row-major host arrays, calls included. Outputs are written only once nothing can
// fail, so they may be the memory of parameters.
frit_status evaluate_graph(const graph *g, const void *const *params, void *const *outputs);
// The same, calling `poll` before each step of a recurrence and stopping if that fails.
frit_status evaluate_polling(const graph *g, const void *const *params, void *const *outputs,
                             frit_status (*poll)(void));

// Describes `value` failing `c`, the same way for every device.
frit_status fail_check(const check *c, int64_t value);
