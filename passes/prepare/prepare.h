// The prepare phase: work that depends only on weights leaves the plan and becomes recipes. Their
// results are extra parameters of the plan, which whoever runs it keeps for as long as the weights
// stay the same.
//
// What is moved out depends only on which parameters are weights, and each recipe is planned by
// itself. So results have the same bits whether a prepared value was kept or has just been made.
#pragma once

#include "ir/graph/graph.h"

typedef enum weight_kind {
    NOT_A_WEIGHT,
    WEIGHT_RESTLESS, // it is expected to change between runs, so its recipes will be run each time
    WEIGHT_SETTLED,  // it is not, so copies of it in a better order are worth making
} weight_kind;

// How some of a plan's extra parameters are made from earlier ones.
typedef struct recipe {
    const graph *graph;
    const int *sources; // for each parameter of `graph`, the plan's
    int first;          // its outputs are the plan's parameters from this one on
    const struct array
        *packed; // the panels that it makes, if it is there because its source is settled
} recipe;

typedef VEC(recipe) recipe_vec;

// For each node, whether it is *steady*: made from weights and constants alone, with no check that
// could fail. `weights` has an entry for each parameter. If it is NULL, nothing is steady.
bool *steady_nodes(arena *a, const graph *g, const weight_kind *weights);

// Returns `g` without the steady work that is worth keeping, and adds the recipes for that.
graph *split_prepared(arena *a, const graph *g, const weight_kind *weights, recipe_vec *recipes);
