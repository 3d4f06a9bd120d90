// A graph of single numbers. Equal terms are made once, and whatever a constant operand settles is
// folded as the term is made. Every fold is exact, for NaN, infinity and -0 too.
#pragma once

#include "ir/graph/graph.h"

typedef struct term {
    op op; // OP_CONST, OP_PARAM, or elementwise
    frit_dtype dtype;
    int in[3];    // earlier terms, as many as the op has operands
    int param;    // of an OP_PARAM
    scalar value; // of an OP_CONST; for an OP_PARAM, `i` is the position that it reads
    bool is_never_minus_zero;
    bool is_shared; // it is the same all along some long axis
} term;

typedef struct term_graph {
    arena *arena;
    VEC(term) terms;
    map known;
} term_graph;

int term_const(term_graph *g, frit_dtype dtype, scalar value);
int term_load(term_graph *g, frit_dtype dtype, int param, int64_t position);
// `dtype` is that of the result.
int term_apply(term_graph *g, op o, frit_dtype dtype, const int *in);
// Ends the making of terms. Those that `is_result` marks keep their bits, but others no longer add
// 0 where the sign of a zero cannot show.
void terms_finish(term_graph *g, const bool *is_result);

static inline const term *term_at(const term_graph *g, int t) { return &g->terms.at[t]; }
// Whether every pass of a loop has the very same `t`.
static inline bool term_is_common(const term *t) { return t->is_shared || t->op == OP_CONST; }
