// A general kernel has the same text for a whole class of sizes, and gives the same bits as the
// exact kernel for each of them. So whatever decides the order of a sum is decided as it is for the
// exact kernel, and the rest is decided without looking at the sizes.
#pragma once

#include "passes/cpu/machine.h"
#include "passes/fuse/fuse.h"

// A count from 1 to `most`. In a general kernel nothing more is known of it, so no loop, tail or
// test goes away because of its present value.
const expr *general_count(const machine *m, const expr *count, int64_t most);

// Opens a general kernel's loop over `tasks` tasks, of which there may be only one.
const expr *general_task_loop(const machine *m, int64_t tasks, bool shared);
// Where a task starts along an axis that has `count` tasks of length `span`, `stride` tasks apart.
// It has this form even where it is always 0.
const expr *general_origin(pool *p, const expr *task, int64_t stride, int64_t count, int64_t span);
// The variables under a division. Their origins must stay exact, for it to simplify the same way.
uint64_t divided_vars(const group *g);
