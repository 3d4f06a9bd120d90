// Getting a plan its compiled kernels.
#pragma once

#include "runtime/cache/size_history.h"

// Gives each member an entry that lasts as long as `keeper`. Runs inside arena_try on both arenas.
void supply_kernels(arena *a, arena *keeper, device d, const target *t, size_policy sizes,
                    member *members, int count);
