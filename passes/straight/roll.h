// Finding the loops again in a graph that has been written out.
#pragma once

#include "passes/straight/expand.h"

// One element of an output.
typedef struct root {
    int output, term;
    int64_t position;
} root;

// Elements of the outputs that share some work, and share none with others but for shared terms.
typedef struct piece {
    VEC(root) roots;
    int_vec terms;          // operands first, down to loads, constants and shared terms
    VEC(int64_t) positions; // that its own loads read in that order, and then those of its roots
} piece;

// `count` pieces with the terms of `first`, whose positions move by the same steps from each to the
// next. `second` shows those steps, and is NULL if there is only one.
typedef struct run {
    const piece *first, *second;
    int64_t count;
} run;

typedef VEC(run) run_vec;

// Runs that hold each element of the outputs of `g` once.
run_vec roll_up(arena *a, const graph *g, const expansion *x);
