// What the parts of the simplifier share. Each simple_ function stands in for a builder: given
// operands that are already simple and not empty, it returns a simple value equal to that node.
#pragma once

#include "ir/graph/build.h"
#include "passes/simplify/facts.h"
#include "passes/simplify/live.h"

typedef struct simplifier {
    graph *g;   // the one being built
    map writes; // for a value that an update gave, what was written where
} simplifier;

// Any node but a parameter, call or result. Its operands may be empty.
ref simple_node(simplifier *s, const node *n);
// Adds the live nodes of a graph, given its live parameters, and returns its live outputs.
ref *simple_graph(simplifier *s, const live_nodes *live, const ref *arguments);

// recurrence.c. The live results of `n`, whose dead operands are NO_REF.
const ref *simple_recurrence(simplifier *s, const node *n, const live_nodes *live);

// elementwise.c
ref simple_elementwise(simplifier *s, const node *n);
ref simple_binary(simplifier *s, op o, ref x, ref y);
ref simple_where(simplifier *s, ref condition, ref x, ref y);
// Whether `x` is the constant `value`, with the same sign if that is zero.
bool is_number(const graph *g, ref x, double value);
// A value equal to `x` except perhaps in the signs of zeros.
ref ignoring_zero_sign(const graph *g, ref x);

// move.c. These take only the shape from `to`.
ref simple_view(simplifier *s, ref x, const type *to, const view_axis *map);
ref simple_reshape(simplifier *s, ref x, const type *to);
ref simple_broadcast(simplifier *s, ref x, const type *to);
// The first position of `x` along each of `axes`.
ref first_along(simplifier *s, ref x, uint64_t axes);
// Computes `n` once along those of `axes` that all of its operands repeat, and repeats the result.
// With no such axis it just adds `n`.
ref compute_once(simplifier *s, const node *n, uint64_t axes);

// update.c
ref simple_update(simplifier *s, ref base, ref source, const view_axis *map);
ref simple_cat(simplifier *s, const node *n);
// If all that a view of `x` reads was written from one value, returns that, and changes `map` to
// read it. Otherwise NO_REF.
ref written_source(const simplifier *s, ref x, const type *to, view_axis *map);

// reduce.c
ref simple_reduce(simplifier *s, const node *n);
ref simple_contract(simplifier *s, const node *n);
