// Derivatives that cross into or out of a recurrence's body. An absorber knows one graph only, so
// what was selected has to travel as a value of its own, beside the derivative.
#pragma once

#include "ir/graph/recurrence.h"
#include "passes/derive/absorb.h"

typedef struct flow {
    ref value; // NO_REF if nothing is selected
    ref flags; // 1 long on the axes along which they do not vary; NO_REF if everything is
} flow;

flow flow_of(absorber *a, ref derivative);
// The derivative that `f` is, in the absorber's graph.
ref flow_seed(absorber *a, flow f);
// What the body sees of `f`, as rows or whole.
flow flow_take(recurrence_builder *b, operand_role role, flow f);

// A carry has the same form in every step, so that must have room for all that it may be given.
typedef struct flow_form {
    bool present, flagged;
    uint64_t axes; // along which the flags vary
} flow_form;

// Returns whether a carry of the old form would not have done.
bool flow_widen(flow_form *form, const graph *g, flow f);

typedef struct carried_flow {
    flow_form form;
    flow inside;
} carried_flow;

// Carries derivatives of type `t`, from `start`.
carried_flow flow_carry(recurrence_builder *b, flow_form form, const type *t, flow start);
void flow_set_next(recurrence_builder *b, const carried_flow *c, flow next);
// Stacks each step's `f`, and returns positions in the builder's `stacked` instead of refs.
flow flow_stack(recurrence_builder *b, flow f);

// These two are for once the recurrence has ended.
flow flow_last(const recurrence_builder *b, const carried_flow *c);
flow flow_stacked(const recurrence_builder *b, flow positions);
