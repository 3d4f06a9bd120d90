// How a block's threads are arranged for a group. Each point of the grid goes to a team, whose
// members share the loops inside that point. A team of one is a plain elementwise kernel; a team
// of neighbours reduces a row; and a team whose members are a warp apart reduces columns.
#pragma once

#include "passes/cuda/job.h"
#include "passes/cuda/space.h"

typedef enum pass_kind {
    PASS_SPREAD, // members share all the inner variables, and fold what they reduce
    PASS_SERIAL, // members share the free ones, and each runs along the rest by itself
    PASS_RANK,   // a short sort: members share all, and count the keys below each
} pass_kind;

// Consecutive stages that one loop can run.
typedef struct pass {
    pass_kind kind;
    stage *const *stages;
    int count;
    space shared, serial;
} pass;

typedef VEC(pass) pass_vec;

typedef struct layout {
    space grid;
    pass_vec passes;
    // thread = (row * members + member) * columns + column. All are powers of two.
    int threads, members, columns;
    int width, repeats; // a team has `repeats` runs of `width` neighbouring points
    int inner_width;    // the most neighbours inside a point that a member takes at once
    int unrolled;       // the most such runs that it has in hand; 0 for a plain loop
    int64_t splits;     // blocks that share each point
    int64_t blocks;     // not counting splits
    bool accumulates;   // teams loop over points, and add up stages that reduce the grid
} layout;

pass_vec find_passes(pool *p, const group *g);
bool same_loops(const stage *a, const stage *b);
// Whether `s` may join a loop over `stages`: it reads them only where they have just written.
bool reads_in_step(stage *const *stages, int count, const stage *s);
// False if the group would be better cut into its passes.
bool choose_layout(const job *j, const group *g, layout *l);

static inline bool reduces_grid(const group *g, const stage *s) {
    return s->kind == STAGE_REDUCE && (s->along & first_vars(g->rank));
}
