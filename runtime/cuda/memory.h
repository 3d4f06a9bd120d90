// Device memory: a pool of blocks, and copying and filling them.
#pragma once

#include "runtime/cuda/gpu.h"
#include "runtime/device/device.h"

// As the functions of the same jobs in `backend`.
frit_status cuda_allocate(int index, int64_t bytes, void **data);
void cuda_release(int index, void *data, int64_t bytes);
frit_status cuda_copy(device to, void *target, device from, const void *source, int64_t bytes);
frit_status cuda_fill(int index, void *target, const void *element, int size, int64_t count);

// The same pool, for a caller that holds the GPU's lock.
frit_status block_take(gpu *g, int64_t bytes, CUdeviceptr *block);
void block_give(gpu *g, CUdeviceptr block, int64_t bytes);
