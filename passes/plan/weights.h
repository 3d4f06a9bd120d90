// What a plan does with its weights: which of them kernels may ask to have prepacked, and the
// recipes for those that they have asked for.
#pragma once

#include "passes/plan/memory.h"

// Marks the arrays of settled weights, and of what `recipes` make from those alone.
void mark_settled(const staged_graph *cut, const weight_kind *weights, const recipe_vec *recipes);

// Makes each array of panels that `steps` read a parameter of `g` and of `cut`, with a recipe.
void add_panel_recipes(pool *p, graph *g, staged_graph *cut, unplaced_steps *steps,
                       recipe_vec *recipes);

// For each of `cut`'s parameters, whether any of the steps uses it.
const bool *params_used(pool *p, const staged_graph *cut, const unplaced_steps *steps);
