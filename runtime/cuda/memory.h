// Device memory: allocating, copying and filling it.
#pragma once

#include "runtime/cuda/pool.h"
#include "runtime/device/device.h"

// As the functions of the same purposes in `backend`.
frit_status cuda_allocate(int index, int64_t bytes, void **data);
void cuda_release(int index, void *data, int64_t bytes);
frit_status cuda_copy(device to, void *target, device from, const void *source, int64_t bytes);
frit_status cuda_fill(int index, void *target, const void *element, int size, int64_t count);
