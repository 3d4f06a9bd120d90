// Looking up a plan's kernels, and deciding what to do about those that are nowhere to be found.
#pragma once

#include "runtime/cache/kernel_request.h"

// Gives each request an entry, or on the CPU perhaps only a candidate, that lasts as long as
// `keeper`. Runs inside arena_try on both arenas.
void lookup_kernels(arena *a, arena *keeper, device d, const target *t, size_policy sizes,
                    kernel_request *requests, int count);
