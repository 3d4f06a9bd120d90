// What the operations on matrices share: the rules for their arguments, and two helpers for their
// routines.
#pragma once

#include "ir/graph/build.h"
#include "tensor/ops/routine.h"

static inline bool is_empty(const graph *g, ref x) { return type_count(type_at(g, x)) == 0; }

// Outputs `x` as a vector if `rank` is 1, or as a scalar if it is 0.
static inline void output_flat(graph *g, ref x, int rank) {
    graph_output(g, g_reshape(g, x, &(type){.rank = rank, .dims = {type_count(type_at(g, x))}}));
}

static inline int64_t size_from_end(const value *x, int back) {
    return x->type.dims[x->type.rank - back];
}

value *take_matrices(frit_tensor t);
value *take_square(frit_tensor t);
// Whether the right side `b` of a system with the matrices `a` is vectors rather than matrices.
bool holds_vectors(const value *a, const value *b);

static inline value **of_matrices(routine_builder *build, value *a, unsigned options) {
    return run_routine(&(routine){build, options, 1, 2}, &a);
}
