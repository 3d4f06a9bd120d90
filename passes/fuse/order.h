// The order in which kernels run, which decides how much memory is live at once.
#pragma once

#include "passes/fuse/fuse.h"

// `groups`, which are in an order that works, in one that holds less. `replaces` is as in
// plan_options.
group_vec order_groups(pool *p, const staged_graph *cut, const group_vec *groups,
                       const int *replaces);
