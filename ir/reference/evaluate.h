// The reference evaluator: each primitive in plain scalar C, sharing no code with the compiler.
#pragma once

#include "ir/reference/scalar.h"

// Runs `g` on row-major host arrays, calls included. Outputs are written only once nothing can
// fail, so they may be the memory of parameters.
frit_status evaluate_graph(const graph *g, const void *const *params, void *const *outputs);
// The same, calling `poll` before each step of a recurrence and stopping if that fails.
frit_status evaluate_polling(const graph *g, const void *const *params, void *const *outputs,
                             frit_status (*poll)(void));
