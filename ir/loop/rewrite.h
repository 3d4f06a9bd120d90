// Walking and rewriting expressions. They can be as deep as a graph is long, so nothing recurses.
#pragma once

#include "ir/loop/expr.h"

// Every expression under `roots`, once each and operands first. Roots may be NULL.
expr_vec expr_list(pool *p, const expr *const *roots, int count);

// Rewrites from the leaves up, remembering what it has done, so that several roots share the work.
// Start one as `rewriter r = {.pool = p}` and set either or both of `vars` and `rule`.
typedef struct rewriter {
    pool *pool;
    const expr *const *vars; // what to put for each variable; NULL entries stay
    // What to put for `e`, whose operands have become `in`, or NULL for x_rebuild's answer.
    const expr *(*rule)(struct rewriter *r, const expr *e, const expr *const *in);
    void *context;
    map done;
    bool has_exceptions; // from rewrite_as
} rewriter;

// Accepts NULL.
const expr *rewrite(rewriter *r, const expr *root);
// Makes `r` put `result` for `e`.
void rewrite_as(rewriter *r, const expr *e, const expr *result);

// `e` with `value` for variable `number`.
const expr *x_substitute(pool *p, const expr *e, int number, const expr *value);
