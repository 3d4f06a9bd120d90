// A recurrence inside one kernel. Each point of its grid takes every step by itself, with all else
// written out element by element, so that its carries stay in registers.
#pragma once

#include "ir/loop/rewrite.h"
#include "ir/target/target.h"
#include "passes/lower/axes.h"
#include "passes/stage/stage.h"

// The grid's variables are numbered from 0, and this one counts the steps that have been taken.
enum { VAR_STEP = MAX_RANK };

// One element that a point carries or stacks.
typedef struct point_value {
    const array *to;
    const expr *index;
    const expr *next;  // what a step makes
    const expr *start; // NULL if it is stacked
    const expr *name;  // stands for the carried element in each `next`
} point_value;

typedef struct point_program {
    const recurrence *form;
    int rank;
    int64_t extent[MAX_RANK], points;
    VEC(point_value) values; // carried ones first, and the flag's first of all
    int flags, carried;      // how many
    uint64_t flag_vars;      // the variables of the grid that the flag has
    expr_vec checks;         // made in each step, whether or not a value needs them
    expr_vec exprs;          // all that a step needs
    int size;                // instructions of code
    double cost;             // instructions for each step
} point_program;

// The recurrence `c`, whose body is simple, from and to these arrays. An operand is NULL if it is
// empty. Returns NULL, and says why, if it is better run as a plan of its own.
const point_program *lower_points(pool *p, const callee *c, array *const *operands,
                                  array *const *results, const target *t, const char **why_not);

// How far along `v` the points have anything that is wanted of `call`, or NULL if all may have.
const expr *point_limit(pool *p, const point_program *program, const staged_call *call, int v);

// Rewrites the expressions of `program` for one point, or one vector of them. `vars` stays the
// caller's, and `locals` holds the carried values. Checks count only where `going` holds.
rewriter *point_rewriter(pool *p, const point_program *program, const expr *const *vars,
                         const expr *const *locals, const expr *going);
// Whether any of the point's flags is true, given the carried values.
const expr *point_goes_on(pool *p, const point_program *program, const expr *const *carried);
// Whether the last value of `v` is stored only where the point goes on. A value that lacks some of
// the flag's variables is shared by several points, and only those still going have it right.
static inline bool point_shares(const point_program *program, const point_value *v) {
    return program->flag_vars & ~v->index->vars;
}
