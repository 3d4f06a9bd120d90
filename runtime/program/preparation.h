// A plan's prepare phase, made ready to run: a program for each recipe.
#pragma once

#include "runtime/cache/graph_key.h"
#include "runtime/device/device.h"
#include "runtime/program/maker.h"

typedef struct loaded_recipe {
    program *program;
    plan_key key; // of its graph
    const int *sources;
    int source_count;
    int first, count; // its outputs, among the plan's parameters
    bool packs;
} loaded_recipe;

// The parameters from `given` up to `total` are prepared. Arrays by parameter start at the first.
typedef struct preparation {
    device device;
    program_maker maker;
    int given, total;
    const int64_t *bytes;
    const bool *used; // by the plan's steps, and not only by other recipes
    VEC(loaded_recipe) recipes;
} preparation;

// Runs inside arena_try on `keeper`, which then holds the programs. NULL if `p` has no recipes.
const preparation *preparation_new(arena *keeper, const plan *p, device d, program_maker maker);

// Makes each prepared value that is used and has no buffer in `values` yet, and sets the addresses
// of all that are used in `params`. The caller owns the buffers, after a failure too.
frit_status preparation_run(arena *a, const preparation *p, void **params, buffer **values);
