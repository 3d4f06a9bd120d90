// More kernels for a contraction, for when a limit leaves it only a few rows.
#pragma once

#include "passes/cpu/schedule.h"
#include "passes/fuse/fuse.h"

typedef struct variant {
    served_lengths serves;
    const group *model; // the group, with the longest of those as its extent: what to choose for
    const group *group; // what to emit
} variant;

typedef VEC(variant) variant_vec;

// The kernels that share out the lengths of `g`. Without a limit there is only one.
variant_vec variants_by_length(pool *p, const group *g, const target *t);
