// The product that runs when cuBLASLt refuses a call for which it had offered an algorithm. By then
// the program has no graph left to plan again, and may have overwritten something.
#pragma once

#include "ir/loop/gpu.h"
#include "runtime/cuda/gpu.h"

// The address of the first element of `m`, given those of its kernel's arguments.
static inline void *first_element(const gpu_matrix *m, const uint64_t *arguments) {
    return (void *)(arguments[m->argument] + (uint64_t)(m->offset * dtype_size(m->dtype)));
}

// Needs the GPU's lock. The first call on a GPU compiles the kernel.
frit_status plain_product_run(gpu *g, const gpu_product *p, const uint64_t *arguments,
                              CUstream stream);
