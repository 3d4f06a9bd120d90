// The tasks of a group with limits. Tiles are cut for the extents, but only those that have work
// are numbered, so how many tasks there are is known at run time: see `counts_tasks` in a kernel.
#pragma once

#include "passes/cpu/tile.h"

// How many tasks there are along a variable of the grid.
const expr *limited_tasks_along(const tiling *t, int v);
// A product of two counts, which is at most `most`.
const expr *count_product(pool *p, const expr *a, const expr *b, int64_t most);
// Tasks on a grid whose sides are known at run time.
typedef struct task_grid {
    int rank;
    const expr *along[MAX_STAGE_VARS]; // how many there are along each variable
    int64_t most;                      // in all
    const expr *runs;                  // whether there are any at all; may be NULL
    const expr *shares;                // whether they repay sharing; NULL if they never do
} task_grid;

// Opens the loop over them, and sets each one's position along each variable.
void open_task_grid(body *b, const task_grid *grid, const expr **task_at);
// The same for a tiling, which has `most` tasks at its extents.
void open_limited_tasks(tiling *t, int64_t most, bool shared, const expr **task_at);
