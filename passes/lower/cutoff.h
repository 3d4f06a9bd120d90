// A cutoff is where a mask changes: the point at which a position, which moves with a stage's
// variables, reaches a length that is known at run time. Positions below the length are near, and
// the others are far.
#pragma once

#include "ir/loop/rewrite.h"
#include "passes/stage/stage.h"

typedef struct cutoff {
    const expr *position; // has no constant term, and rises with its widest term
    const expr *length;   // has no variables, and is at most one past the position's interval
} cutoff;

// An expression that is a constant on one side of a cutoff, or on both.
typedef struct switched {
    const expr *expr;
    cutoff at;
    const expr *near, *far; // NULL where it varies
    bool loosely;           // `far` holds only as far as masked terms matter: see x_absorbed
} switched;

typedef VEC(switched) switched_vec;

// Whether `e` compares a position with a length, and if so how.
bool comparison_switches(pool *p, const expr *e, switched *found);
// The cutoff at which `position` reaches `length`. Returns false if it has none.
bool cutoff_between(pool *p, const expr *position, const expr *length, cutoff *found);
// The variable that does most to move the position, or -1. Every point at which it has reached
// `limit` is far.
int cutoff_var(pool *p, cutoff at, const expr **limit);
// Rewrites expressions for the points that are far from `at`.
rewriter *far_rewriter(pool *p, const switched_vec *known, cutoff at, bool loosely);
