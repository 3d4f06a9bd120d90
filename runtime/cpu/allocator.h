// Host memory for tensors and workspaces.
#pragma once

#include "base/error.h"

// Aligned to 64 bytes, with arbitrary contents.
frit_status cpu_allocate(int64_t bytes, void **data);
// `bytes` is what was asked for.
void cpu_release(void *data, int64_t bytes);
// Gives every idle block back to the system.
void cpu_trim(void);
