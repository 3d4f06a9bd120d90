// Which elements of a derivative some path from a seed reaches. The others were left out, by a
// where, a slice, padding or an index, and are zero whatever any factor on the way may be.
#pragma once

#include "ir/graph/graph.h"

typedef struct condition {
    ref holds;   // bools of the derivative's rank, 1 long on the axes along which they do not vary
    bool costly; // it takes a pass over a contraction's operand, which no other work makes
} condition;

enum { MOST_CONDITIONS = 6 };

// An element is selected where every condition holds, so with none all are. Conditions are kept
// apart so that a mask of rows is still one after it has met a mask of elements. Leaving any out
// selects too much, which can give NaN but never a wrong number.
typedef struct selection {
    int count;
    condition at[MOST_CONDITIONS];
} selection;

// No element of a derivative of type `t`.
selection select_nothing(graph *g, const type *t);
// Those of `s` where the bools `flags` equal `wanted`.
selection select_where(graph *g, selection s, ref flags, bool wanted);
selection select_either(graph *g, selection a, selection b);
// The lines along `axes` with a selected element. What that takes to find may be marked as costly.
selection select_lines(graph *g, selection s, uint64_t axes, bool costly);
selection select_view(graph *g, selection s, const type *from, const type *to,
                      const view_axis *map);
// What the linear primitive `n` makes of the selections of its operands. It is no product.
selection select_result(graph *g, const node *n, const selection *operands);

// The selection as bools that are no larger than they need to be, or NO_REF if it is everything.
ref selection_holds(graph *g, selection s, bool with_costly);
// The selection as bools shaped like `t`, or NO_REF if it is everything.
ref selection_flags(graph *g, selection s, const type *t, bool with_costly);
