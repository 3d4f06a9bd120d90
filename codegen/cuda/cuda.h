// The CUDA back end: kernels as CUDA C++ that includes no headers.
//
// A kernel's parameters are its arguments in order, as pointers or values; then its general holes
// as one array; then `fault` and `checks`. A kernel with checks records its first failure at
// `fault`, along with the tag `checks`. One without does nothing if `fault` is not null and holds
// a failure. Shared memory is dynamic: kernel.scratch_bytes of it.
#pragma once

#include "codegen/source/source.h"
#include "ir/loop/gpu.h"

// Runs inside arena_try. `k` must not be a library call.
kernel_source *cuda_kernel_source(arena *a, const kernel *k);

// Appends a translation unit: what `kernels` needs of the prelude, and then `kernels`.
void cuda_unit(text *out, const char *kernels);

// The files of that prelude, ending in NULL.
extern const char *const cuda_prelude[];
