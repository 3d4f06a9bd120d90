// The tasks of a group with limits. Tiles are cut for the extents, but only those that have work
// are numbered, so how many tasks there are is known at run time: see `counts_tasks` in a kernel.
#pragma once

#include "passes/cpu/tile.h"

// How many tasks there are along a variable of the grid.
const expr *limited_tasks_along(const tiling *t, int v);
// A product of two counts, which is at most `most`.
const expr *count_product(pool *p, const expr *a, const expr *b, int64_t most);
// Opens the loop over the tasks, of which there are `most` at the extents, and sets each one's
// position along each variable of the grid.
void open_limited_tasks(tiling *t, int64_t most, bool shared, const expr **task_at);
