// What a call adds for a function with dynamic sizes. Its graph works on padded values
// (tensor/record/padded.h), and its caller has dense tensors of the actual sizes.
#pragma once

#include "tensor/compiled/function.h"

// These three run inside an operation.

// The value of each dim, from the arguments' shapes. Fails unless the function accepts them.
int64_t *sizes_of_arguments(const frit_function *f, const frit_tensor *inputs);
// The types of the function's parameters and outputs, given those.
const type *actual_types(const frit_function *f, const int64_t *sizes);
// `v` cut, or filled up with zeros, to the shape of `t`.
value *fitted_to(value *v, const type *t);

// As program_run, on dense arrays of the actual `types`, which are those of the function's
// parameters and then of its outputs. Runs inside arena_try.
void run_padded(arena *a, const frit_function *f, program *p, const type *types,
                void *const *params, void *const *outputs);
