// A recurrence is a call that repeats its body. It is the graph's only control flow:
//     a scan         takes every step, reading and stacking a row in each
//     a while loop   is conditional, and its body computes the flag for the next step
//     a branch       is conditional, takes at most one step, and carries its results
// A two-way choice is two branches, one after the other. `recurrence` in graph.h has the details,
// and this file builds them.
#pragma once

#include "ir/graph/callee.h"

typedef enum operand_role {
    ROLE_CARRY, // the first step's; each step makes the next one's
    ROLE_ROWS,  // each step sees one position along its first axis
    ROLE_FIXED, // every step sees it whole
} operand_role;

static inline operand_role role_of(const recurrence *r, int operand) {
    return operand < r->carries             ? ROLE_CARRY
           : operand < r->carries + r->rows ? ROLE_ROWS
                                            : ROLE_FIXED;
}

// How `n` repeats, or NULL if it is not a recurrence.
static inline const recurrence *recurrence_of(const node *n) {
    return n->op == OP_CALL ? n->callee->recurrence : NULL;
}

bool has_recurrence(const graph *g);
// Given some `marked` operands of `c`, marks each carry that comes to depend on them, through nodes
// that `passes` if that is not NULL. Returns which nodes of the body then do.
const bool *recurrence_spread(arena *a, const callee *c, bool *marked,
                              bool (*passes)(const node *n));

typedef struct recurrence_operand {
    operand_role role;
    ref outside, inside;
    ref next; // of a carry, inside; it starts as the carry itself
    ref last; // of a carry, outside, once the recurrence has ended
} recurrence_operand;

// Takes operands and outputs in any order. `body` may have other parameters, which no output needs.
typedef struct recurrence_builder {
    graph *outer, *body;
    recurrence form; // recurrence_end sets its counts, and whether it is conditional
    ref flag;        // the carry, inside, that it is conditional on, or NO_REF
    VEC(recurrence_operand) operands;
    int_vec stacked; // inside; once the recurrence has ended, the stacks outside
} recurrence_builder;

// Of `form`, it takes the steps and the direction.
recurrence_builder recurrence_begin(graph *outer, const recurrence *form);
// What the body sees of `outside`. Rows and fixed operands are taken only once.
ref recurrence_take(recurrence_builder *b, operand_role role, ref outside);
// The operand that the body sees as `inside`. It lasts until the next one is taken.
recurrence_operand *recurrence_find(const recurrence_builder *b, ref inside);
// Keeps each step's `inside`, and returns its position in `stacked`.
int recurrence_stack(recurrence_builder *b, ref inside);
// Adds the call and its results to the outer graph.
void recurrence_end(recurrence_builder *b);
// The same, for a body whose first `carries` of `count` outputs follow those of `seen`, and whose
// others are stacked. Each output is replaced by its result.
void recurrence_end_with(recurrence_builder *b, const ref *seen, int carries, ref *outputs,
                         int count);
