// A sweep is the stages of a group that one pass over a tile computes together.
#pragma once

#include "passes/cpu/chooser.h"
#include "passes/cpu/tile.h"

typedef struct sweep {
    stage_vec stages;
} sweep;

typedef VEC(sweep) sweep_vec;

// Where a reduction across tiles adds its tile: at its own index plus `offset`.
typedef struct partial {
    const array *array;
    const expr *offset;
} partial;

// Sorts the stages into as few sweeps as their loops and dependences allow. A contraction has
// one to itself, which choose_products fills in.
void choose_sweeps(const chooser *c);
// Does so for one stage, given the `sweeps` so far, of which it may join those from `first` on.
void choose_sweep_for(const chooser *c, sweep_vec *sweeps, int number, int first);
// The sweeps that the tiling's schedule has.
sweep_vec sweeps_of(const tiling *t);
// `partials` has a partial for the array id of each such reduction.
void emit_sweeps(tiling *t, const sweep_vec *sweeps, const map *partials);
// Just one, which is plain loops.
void emit_sweep(tiling *t, const sweep_vec *sweeps, int number, const map *partials);
