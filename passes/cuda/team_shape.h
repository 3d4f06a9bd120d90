// A group as teams of threads see it, and the choice of a team_shape for it.
#pragma once

#include "passes/cuda/method.h"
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

typedef struct team_form {
    const group *group;
    space grid;
    pass_vec passes;
    bool accumulates; // teams loop over points, and add up stages that reduce the grid
} team_form;

const team_form *team_form_of(pool *p, const group *g);
// Whether `s` may join a loop over `stages`: it reads them only where they have just written.
bool reads_in_step(stage *const *stages, int count, const stage *s);
// False if the group would be better cut into its passes.
bool choose_team_shape(arena *a, const target *t, const team_form *form, team_shape *shape);
// The blocks that the shape needs, not counting splits.
int64_t team_blocks(const team_form *form, const team_shape *shape);

static inline bool reduces_grid(const group *g, const stage *s) {
    return s->kind == STAGE_REDUCE && (s->along & first_vars(g->rank));
}
