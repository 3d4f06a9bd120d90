// Writing a graph out element by element.
#pragma once

#include "passes/straight/terms.h"

typedef struct expansion {
    term_graph graph;
    const int **outputs; // a term for each element of each output
} expansion;

// Whether `g` is small, has only primitives that can be written out, and makes some choice by a
// condition that is known now. `known` has the elements of each parameter, or NULL.
bool is_worth_expanding(arena *a, const graph *g, const void *const *known);
// Returns false if an index turns out not to be known.
bool expand_graph(arena *a, const graph *g, const void *const *known, expansion *result);
