// Looking up a plan's kernels, and compiling those that are nowhere to be found.
#pragma once

#include "runtime/cache/kernel_request.h"

// Gives each request an entry that lasts as long as `keeper`. Runs inside arena_try on both arenas.
void lookup_kernels(arena *a, arena *keeper, device d, const target *t, size_policy sizes,
                    kernel_request *requests, int count);
