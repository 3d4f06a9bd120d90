// A GPU's pool of device memory. All of it needs the GPU's lock.
#pragma once

#include "runtime/cuda/gpu.h"

frit_status block_take(gpu *g, int64_t bytes, CUdeviceptr *block);
void block_give(gpu *g, CUdeviceptr block, int64_t bytes);

// Gives the driver all the memory that is idle, having waited for the work that used it.
frit_status block_pool_empty(gpu *g);

// The driver and cuBLASLt allocate inside most of their calls, and cannot reach the memory in the
// pool. So if `call` runs out, the pool is emptied and `call` is evaluated once more.
#define WITH_ROOM(g, call)                                                                         \
    ({                                                                                             \
        frit_status first_ = (call);                                                               \
        first_ == FRIT_ERROR_MEMORY &&block_pool_empty(g) == FRIT_OK ? (call) : first_;            \
    })
